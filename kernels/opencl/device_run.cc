#include "kernels/opencl/device_run.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <limits>
#include <optional>
#include <utility>

#include "kernels/opencl/chains.h"

namespace whittle::kernels::opencl {
namespace {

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

int64_t PiecesOver(int64_t size, int64_t piece) { return (size + piece - 1) / piece; }

// One run of a plan. Each array is a buffer from its step until its last reader.
class DeviceRun {
 public:
  DeviceRun(Session& session, const Plan& plan, const Sink& sink)
      : session_(session),
        programs_(session.programs()),
        tuning_(programs_.tuning()),
        plan_(plan),
        sink_(sink),
        chains_(plan, tuning_),
        buffers_(plan.steps.size()),
        readers_(plan.steps.size()),
        first_fault_(session.HoldingNumber(kNoFaultYet)) {}

  std::expected<void, Failure> Run() {
    const bool has_delivered = MakeAll() && DeliverWaiting();
    const cl_int fault = session_.FinishAndRead(first_fault_);
    if (!has_delivered) return std::unexpected(Failure{.kind = Failure::Kind::kHost});
    if (fault == kNoFaultYet) return {};
    return std::unexpected(Failure::OfFault(static_cast<FaultCode>(fault % kFaultCodeCount), fault / kFaultCodeCount));
  }

 private:
  struct Waiting {
    size_t result;
    Event ready;
  };

  struct Spare {
    int64_t bytes;
    Buffer buffer;
  };

  // A result is fetched only once the next is under way, so that the device has work meanwhile.
  bool MakeAll() {
    std::vector<std::optional<size_t>> result_of(plan_.steps.size());
    for (size_t i = 0; i < plan_.results.size(); ++i) result_of[plan_.results[i]] = i;
    for (StepId id = 0; id < plan_.steps.size(); ++id) {
      readers_[id] = 1;
      for (const StepId operand : ArraysReadBy(id)) ++readers_[operand];
    }
    for (StepId id = 0; id < plan_.steps.size(); ++id) {
      if (chains_.IsInside(id)) continue;
      if (!Make(id)) return false;
      for (const StepId operand : ArraysReadBy(id)) Release(operand);
      if (const std::optional<size_t>& result = result_of[id]) {
        Waiting next{.result = *result, .ready = session_.Mark()};
        if (!DeliverWaiting()) return false;
        waiting_ = std::move(next);
      } else {
        Release(id);
      }
    }
    return true;
  }

  std::vector<StepId> ArraysReadBy(StepId id) const {
    const Chain* chain = chains_.EndingIn(id);
    std::vector<StepId> arrays =
        chain != nullptr || chains_.IsInside(id) ? std::vector<StepId>() : OperandsOf(plan_.steps[id]);
    if (chain != nullptr) std::ranges::transform(chain->inputs, std::back_inserter(arrays), &View::array);
    return arrays;
  }

  bool DeliverWaiting() {
    const std::optional<Waiting> waiting = std::exchange(waiting_, std::nullopt);
    if (!waiting) return true;
    const StepId id = plan_.results[waiting->result];
    const auto take = [&](std::span<const std::byte> block) { return Deliver(sink_, waiting->result, block); };
    if (!session_.transfers().Download(buffers_[id], plan_.steps[id].bytes(), waiting->ready, take)) return false;
    Release(id);
    return true;
  }

  // Allocation is slow, and layers repeat their sizes. Kernels run in order, so a later one may take a buffer at once.
  void Release(StepId id) {
    constexpr size_t kMaxSpares = 2;
    if (--readers_[id] > 0) return;
    spares_.emplace_back(plan_.steps[id].bytes(), std::move(buffers_[id]));
    if (spares_.size() > kMaxSpares) spares_.pop_front();
  }

  Buffer AllocateForKernel(int64_t bytes) {
    const auto spare = std::ranges::find(spares_, bytes, &Spare::bytes);
    if (spare == spares_.end()) return session_.AllocateCleared(bytes);
    Buffer buffer = std::move(spare->buffer);
    spares_.erase(spare);
    return buffer;
  }

  bool Make(StepId id) {
    const Step& step = plan_.steps[id];
    if (const auto* load = std::get_if<Load>(&step.primitive)) {
      buffers_[id] = session_.Allocate(step.bytes());
      const Event uploaded = session_.transfers().Upload(*load, step.bytes(), buffers_[id]);
      if (uploaded) session_.WaitFor(uploaded);
      return uploaded != nullptr;
    }
    buffers_[id] = AllocateForKernel(step.bytes());
    if (const Chain* chain = chains_.EndingIn(id)) {
      Launch(id, step, *chain);
    } else if (step.count > 0) {
      std::visit([&](const auto& primitive) { Launch(id, step, primitive); }, step.primitive);
    }
    return true;
  }

  template <class... Arguments>
  void Start(StepId id, const Program& program, int64_t work_items, const Arguments&... arguments) {
    session_.Launch(session_.Prepare(program).With(arguments...), work_items, id);
  }

  void Launch(StepId /*id*/, const Step& /*step*/, const Load& /*load*/) {}

  void Launch(StepId id, const Step& step, const Chain& chain) {
    Call call = session_.Prepare(chains_.ProgramOf(chain, programs_)).With(step.count);
    for (const View& view : chain.inputs) call.With(buffers_[view.array], DeviceView(view));
    call.With(buffers_[id], first_fault_);
    for (const StepId inner : chain.steps) call.With(static_cast<cl_int>(inner));
    session_.Launch(call, PiecesOver(step.count, tuning_.vector), id);
  }

  void Launch(StepId id, const Step& step, const Map& map) {
    const View& a = map.operands.front();
    const View& b = map.operands.size() > 1 ? map.operands[1] : a;
    const View& c = map.operands.back();
    Start(id, programs_.Map(step.type), step.count, step.count, map.op, static_cast<cl_int>(map.operands.size()),
          buffers_[a.array], DeviceView(a), buffers_[b.array], DeviceView(b), buffers_[c.array], DeviceView(c),
          buffers_[id], first_fault_, static_cast<cl_int>(id));
  }

  void Launch(StepId id, const Step& step, const Cast& cast) {
    Start(id, programs_.Cast(), step.count, step.count, plan_.steps[cast.from].type, buffers_[cast.from], step.type,
          buffers_[id], first_fault_, static_cast<cl_int>(id));
  }

  void Launch(StepId id, const Step& step, const Copy& copy) {
    if (const auto axis = TransposedAxis(copy.from)) return Transpose(id, step, copy.from, *axis);
    Start(id, programs_.Move("strided_copy", step.type), step.count, step.count, buffers_[copy.from.array],
          DeviceView(copy.from), buffers_[id], Rows(0, 1, 0, step.count));
  }

  // The view's other axes make a batch of matrices.
  void Transpose(StepId id, const Step& step, const View& view, size_t axis) {
    std::vector<Axis> in = view.axes;
    std::vector<Axis> out = view.axes;
    for (int64_t i = std::ssize(out), stride = 1; i-- > 0; stride *= out[i].size) out[i].stride = stride;
    const int64_t rows = in.back().size;
    const int64_t columns = in[axis].size;
    in[axis].size = in.back().size = out[axis].size = out.back().size = 1;
    const Program program = programs_.Transpose(step.type);
    const int64_t squares =
        step.count / rows / columns * PiecesOver(rows, tuning_.tile) * PiecesOver(columns, tuning_.tile);
    Start(id, program, squares * program.group_size, rows, columns, buffers_[view.array],
          DeviceView(View::Of(0, view.offset, in)), in.back().stride, buffers_[id], DeviceView(View::Of(0, 0, out)),
          out[axis].stride);
  }

  void Launch(StepId id, const Step& step, const Join& join) {
    int64_t column = 0;
    for (const StepId part : join.parts) {
      const int64_t count = plan_.steps[part].count;
      Start(id, programs_.Move("strided_copy", step.type), count, count, buffers_[part], Rows(0, 1, 0, count),
            buffers_[id], Rows(column, join.rows, step.count / join.rows, count / join.rows));
      column += count / join.rows;
    }
  }

  void Launch(StepId id, const Step& step, const Gather& gather) {
    Start(id, programs_.Move("gather", step.type), step.count, step.count, buffers_[gather.data.array],
          gather.data.extent, gather.data.inner, buffers_[gather.indices], plan_.steps[gather.indices].count,
          buffers_[id], first_fault_, static_cast<cl_int>(id));
  }

  void Launch(StepId id, const Step& step, const Invert& invert) {
    const int64_t index_count = plan_.steps[invert.indices].count;
    Start(id, programs_.Move("clear_places", step.type), step.count, step.count, buffers_[id]);
    Start(id, programs_.Move("invert", step.type), index_count, index_count, buffers_[invert.indices], step.count,
          buffers_[id]);
  }

  // Few results would leave most of the device idle, so each is then made in parts, which a second kernel joins.
  void Launch(StepId id, const Step& step, const Reduce& reduce) {
    constexpr int64_t kMinItemsEach = 16;
    const Slab& slab = reduce.data;
    const int64_t items = WorkItemsOf(slab);
    const int64_t max_parts = plan_.steps[slab.array].count / (items * tuning_.vector * kMinItemsEach);
    const int64_t parts = std::min(tuning_.busy_items / items, max_parts);
    if (parts <= 1)
      return StartReduction(id, reduce.op, slab, 1, {step.type, buffers_[slab.array]}, {step.type, buffers_[id]});
    const ScalarCode wide = step.type == kF32 ? kF64 : step.type;
    const Buffer partial = session_.AllocateCleared(parts * step.count * ByteWidth(wide));
    StartReduction(id, reduce.op, slab, parts, {step.type, buffers_[slab.array]}, {wide, partial});
    StartReduction(id, reduce.op, {.outer = 1, .extent = parts, .inner = step.count}, 1, {wide, partial},
                   {step.type, buffers_[id]});
  }

  // Neighbouring work-items should read neighbouring elements: along the inner axis if it is long, or else along the
  // reduced one. Zero lanes stands for the first.
  cl_int LanesOf(const Slab& slab) const {
    constexpr int64_t kLongInnerAxis = 16;
    const uint64_t worth_sharing = std::clamp<int64_t>(slab.extent / tuning_.vector / 2, 1, tuning_.max_lanes);
    return slab.inner >= kLongInnerAxis ? 0 : static_cast<cl_int>(std::bit_floor(worth_sharing));
  }

  int64_t WorkItemsOf(const Slab& slab) const {
    return slab.outer * (LanesOf(slab) == 0 ? PiecesOver(slab.inner, tuning_.vector) : slab.inner * LanesOf(slab));
  }

  struct Typed {
    ScalarCode type;
    const Buffer& buffer;
  };

  void StartReduction(StepId id, MapCode op, const Slab& slab, int64_t parts, Typed in, Typed out) {
    const cl_int lanes = LanesOf(slab);
    Call call =
        session_.Prepare(programs_.Reduce(lanes == 0 ? "reduce_columns" : "reduce_rows", op, in.type, out.type));
    call.With(slab.outer * slab.inner, in.buffer, slab.extent, slab.inner, PiecesOver(slab.extent, parts), parts);
    if (lanes > 0) call.With(lanes);
    session_.Launch(call.With(out.buffer, first_fault_, static_cast<cl_int>(id)), WorkItemsOf(slab) * parts, id);
  }

  void Launch(StepId id, const Step& step, const MatMul& product) {
    const auto batch_stride = [&](StepId operand, int64_t matrix_size) {
      return plan_.steps[operand].count == matrix_size ? int64_t{0} : matrix_size;
    };
    const Tuning::Product& sizes = tuning_.product;
    const int64_t tiles = product.batch * PiecesOver(product.m, sizes.group_down * sizes.rows) *
                          PiecesOver(product.n, sizes.group_across * sizes.vectors * tuning_.vector);
    const Program program = programs_.MatMul(step.type, product.k);
    Start(id, program, tiles * program.group_size, product.m, product.k, product.n, buffers_[product.a],
          batch_stride(product.a, product.m * product.k), buffers_[product.b],
          batch_stride(product.b, product.k * product.n), buffers_[id]);
  }

  void Launch(StepId id, const Step& /*step*/, const Factor& factor) {
    const Program program = programs_.Factor();
    Start(id, program, factor.batch * program.group_size, static_cast<cl_int>(factor.size), buffers_[factor.matrices],
          buffers_[id]);
  }

  void Launch(StepId id, const Step& /*step*/, const Quantize& rows) {
    Start(id, programs_.Quantize(rows), PiecesOver(rows.rows, tuning_.search.lanes) * rows.spans(), rows.rows, rows.k,
          rows.spans(), static_cast<cl_int>(rows.span), rows.record_bytes(), rows.scales_offset(),
          rows.zero_points_offset(), buffers_[rows.weights], buffers_[rows.importance], buffers_[id]);
  }

  void Launch(StepId id, const Step& step, const Pack& pack) {
    Start(id, programs_.Move("pack", kU8), step.count, plan_.steps[pack.codes].count, buffers_[pack.codes],
          buffers_[id]);
  }

  Session& session_;
  const Programs& programs_;
  const Tuning& tuning_;
  const Plan& plan_;
  const Sink& sink_;
  Chains chains_;
  std::vector<Buffer> buffers_;
  std::vector<int> readers_;  // Those still to come, and one until the array is made and delivered.
  std::deque<Spare> spares_;
  std::optional<Waiting> waiting_;
  Buffer first_fault_;
};

}  // namespace

std::expected<void, Failure> RunWhole(Session& session, const Plan& plan, const Sink& sink) {
  return DeviceRun(session, plan, sink).Run();
}

}  // namespace whittle::kernels::opencl
