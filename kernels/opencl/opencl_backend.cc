#include "kernels/opencl/opencl_backend.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <optional>

#include "kernels/opencl/session.h"

namespace whittle::kernels {
namespace {

using opencl::Buffer;
using opencl::Kernel;
using opencl::Session;
using Outcome = std::expected<void, Failure>;

constexpr int64_t kTransferBytes = int64_t{1} << 20;
constexpr cl_int kNoFaultYet = std::numeric_limits<cl_int>::max();

// Mirrors View in prelude.cl.
struct DeviceView {
  explicit DeviceView(const View& view) : offset(view.offset), rank(std::ssize(view.axes)) {
    for (size_t i = 0; i < view.axes.size(); ++i) {
      sizes.at(i) = view.axes[i].size;
      strides.at(i) = view.axes[i].stride;
    }
  }

  cl_long offset;
  cl_long rank;
  std::array<cl_long, View::kMaxAxes> sizes{};
  std::array<cl_long, View::kMaxAxes> strides{};
};

DeviceView Rows(int64_t offset, int64_t rows, int64_t pitch, int64_t width) {
  return DeviceView(View::Of(0, offset, std::array{Axis{rows, pitch}, Axis{width, 1}}));
}

int64_t TilesOver(int64_t size) { return (size + Session::kTile - 1) / Session::kTile; }

// One run of a plan. Each array is a buffer from its step until its last reader.
class DeviceRun {
 public:
  DeviceRun(Session& session, const Plan& plan)
      : session_(session), plan_(plan), buffers_(plan.steps.size()), first_fault_(session.Allocate(sizeof(cl_int))) {
    session_.Write(first_fault_, 0, std::as_bytes(std::span(&kNoFaultYet, 1)));
  }

  Outcome Run(const Sink& sink) {
    std::vector<StepId> last_reader(plan_.steps.size());
    std::vector<std::optional<size_t>> result_of(plan_.steps.size());
    for (size_t i = 0; i < plan_.results.size(); ++i) result_of[plan_.results[i]] = i;
    for (StepId id = 0; id < plan_.steps.size(); ++id) {
      last_reader[id] = id;
      for (const StepId operand : OperandsOf(plan_.steps[id])) last_reader[operand] = id;
    }
    for (StepId id = 0; id < plan_.steps.size(); ++id) {
      if (Outcome made = Make(id); !made) return made;
      if (const auto& result = result_of[id]) {
        if (Outcome delivered = Deliver(id, *result, sink); !delivered) return delivered;
      }
      std::vector<StepId> touched = OperandsOf(plan_.steps[id]);
      touched.push_back(id);
      for (const StepId array : touched) {
        if (last_reader[array] == id) buffers_[array].reset();
      }
    }
    return {};
  }

 private:
  Outcome Make(StepId id) {
    const Step& step = plan_.steps[id];
    if (step.bytes() > session_.largest_buffer_bytes()) {
      return std::unexpected(Failure{
          .kind = Failure::Kind::kTooLarge, .step = id, .message = "it is larger than the device's largest buffer"});
    }
    buffers_[id] = session_.Allocate(step.bytes());
    return std::visit(
        [&]<class Primitive>(const Primitive& primitive) -> Outcome {
          if constexpr (std::is_same_v<Primitive, Load>) {
            return Upload(id, primitive);
          } else {
            if (step.count > 0) Launch(id, step, primitive);
            return {};
          }
        },
        step.primitive);
  }

  // Passes a step's bytes through the host, one block at a time, until `move` returns false.
  template <class Move>
  Outcome Transfer(StepId id, const Move& move) {
    const int64_t bytes = plan_.steps[id].bytes();
    staging_.resize(std::max(std::ssize(staging_), std::min(bytes, kTransferBytes)));
    for (int64_t offset = 0; offset < bytes; offset += kTransferBytes) {
      if (!move(offset, std::span(staging_).first(std::min(kTransferBytes, bytes - offset)))) {
        return std::unexpected(Failure{.kind = Failure::Kind::kHost, .step = id});
      }
    }
    return {};
  }

  Outcome Upload(StepId id, const Load& load) {
    return Transfer(id, [&](int64_t offset, std::span<std::byte> block) {
      if (!load.read(offset, block)) return false;
      session_.Write(buffers_[id], offset, block);
      return true;
    });
  }

  Outcome Deliver(StepId id, size_t result, const Sink& sink) {
    cl_int fault = kNoFaultYet;
    session_.Read(first_fault_, 0, std::as_writable_bytes(std::span(&fault, 1)));
    if (fault != kNoFaultYet) {
      return std::unexpected(
          Failure::OfFault(static_cast<FaultCode>(fault % kFaultCodeCount), fault / kFaultCodeCount));
    }
    return Transfer(id, [&](int64_t offset, std::span<std::byte> block) {
      session_.Read(buffers_[id], offset, block);
      return sink(result, block);
    });
  }

  void Launch(StepId id, const Step& step, const Map& map) {
    const View& a = map.operands.front();
    const View& b = map.operands.size() > 1 ? map.operands[1] : a;
    const View& c = map.operands.back();
    session_.Launch(Kernel::kMap, step.type, step.count, step.count, map.op, static_cast<cl_int>(map.operands.size()),
                    buffers_[a.array], DeviceView(a), buffers_[b.array], DeviceView(b), buffers_[c.array],
                    DeviceView(c), buffers_[id], first_fault_, static_cast<cl_int>(id));
  }

  void Launch(StepId id, const Step& step, const Cast& cast) {
    session_.Launch(Kernel::kCast, step.type, step.count, step.count, plan_.steps[cast.from].type, buffers_[cast.from],
                    step.type, buffers_[id], first_fault_, static_cast<cl_int>(id));
  }

  void Launch(StepId id, const Step& step, const Copy& copy) {
    session_.Launch(Kernel::kStridedCopy, step.type, step.count, step.count, buffers_[copy.from.array],
                    DeviceView(copy.from), buffers_[id], Rows(0, 1, 0, step.count));
  }

  void Launch(StepId id, const Step& step, const Join& join) {
    int64_t column = 0;
    for (const StepId part : join.parts) {
      const int64_t count = plan_.steps[part].count;
      session_.Launch(Kernel::kStridedCopy, step.type, count, count, buffers_[part], Rows(0, 1, 0, count), buffers_[id],
                      Rows(column, join.rows, step.count / join.rows, count / join.rows));
      column += count / join.rows;
    }
  }

  void Launch(StepId id, const Step& step, const Gather& gather) {
    session_.Launch(Kernel::kGather, step.type, step.count, step.count, buffers_[gather.data.array], gather.data.extent,
                    gather.data.inner, buffers_[gather.indices], plan_.steps[gather.indices].count, buffers_[id],
                    first_fault_, static_cast<cl_int>(id));
  }

  void Launch(StepId id, const Step& step, const Invert& invert) {
    const int64_t index_count = plan_.steps[invert.indices].count;
    session_.Launch(Kernel::kClearPlaces, step.type, step.count, step.count, buffers_[id]);
    session_.Launch(Kernel::kInvert, step.type, index_count, index_count, buffers_[invert.indices], step.count,
                    buffers_[id]);
  }

  void Launch(StepId id, const Step& step, const Reduce& reduce) {
    // Neighbouring work-items should read neighbouring elements: along the inner axis if it is long, or else
    // along the reduced one.
    constexpr int64_t kLongInnerAxis = 16;
    const uint64_t worth_sharing = std::clamp<int64_t>(reduce.data.extent / 4, 1, Session::kGroupSize);
    const auto lanes = static_cast<cl_int>(reduce.data.inner >= kLongInnerAxis ? 1 : std::bit_floor(worth_sharing));
    session_.Launch(Kernel::kReduce, step.type, step.count * lanes, step.count, reduce.op, buffers_[reduce.data.array],
                    reduce.data.extent, reduce.data.inner, lanes, buffers_[id], first_fault_, static_cast<cl_int>(id));
  }

  void Launch(StepId id, const Step& step, const MatMul& product) {
    const auto batch_stride = [&](StepId operand, int64_t matrix_size) {
      return plan_.steps[operand].count == matrix_size ? int64_t{0} : matrix_size;
    };
    const int64_t tiles = product.batch * TilesOver(product.m) * TilesOver(product.n);
    session_.Launch(Kernel::kMatMul, step.type, tiles * Session::kGroupSize, product.m, product.k, product.n,
                    buffers_[product.a], batch_stride(product.a, product.m * product.k), buffers_[product.b],
                    batch_stride(product.b, product.k * product.n), buffers_[id]);
  }

  Session& session_;
  const Plan& plan_;
  std::vector<Buffer> buffers_;
  Buffer first_fault_;
  std::vector<std::byte> staging_;
};

std::unexpected<Failure> FailureOf(const opencl::DeviceError& error) {
  return std::unexpected(Failure{.kind = Failure::Kind::kDevice, .message = error.what()});
}

class OpenClBackend final : public Backend {
 public:
  explicit OpenClBackend(const OpenClDevice& device)
      : device_name_(device.name), session_(static_cast<cl_device_id>(device.id)) {}

  std::string name() const override { return "opencl"; }
  std::string device_name() const override { return device_name_; }

  Outcome Run(const Plan& plan, const Sink& sink) override {
    try {
      return DeviceRun(session_, plan).Run(sink);
    } catch (const opencl::DeviceError& error) {
      return FailureOf(error);
    }
  }

 private:
  std::string device_name_;
  Session session_;
};

}  // namespace

std::expected<std::unique_ptr<Backend>, Failure> MakeOpenClBackend(const OpenClDevice& device) {
  try {
    return std::make_unique<OpenClBackend>(device);
  } catch (const opencl::DeviceError& error) {
    return FailureOf(error);
  }
}

}  // namespace whittle::kernels
