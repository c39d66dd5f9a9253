#include "kernels/cpu/cpu_backend.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "kernels/api/overloaded.h"
#include "kernels/cpu/loops.h"

namespace whittle::kernels {
namespace {

using cpu::Block;
using Buffer = std::unique_ptr<std::byte[]>;

constexpr int64_t kBlockElements = int64_t{1} << 15;
// Pulling recurses, with blocks of scratch at each level.
constexpr int kMaxPullDepth = 16;

Buffer Allocate(int64_t bytes) { return std::make_unique_for_overwrite<std::byte[]>(bytes); }

// The operands that a step does not read front to back.
std::vector<StepId> RandomOperandsOf(const Step& step) {
  std::vector<StepId> ids;
  const auto add_unless_contiguous = [&](const View& view) {
    if (!view.is_contiguous()) ids.push_back(view.array);
  };
  std::visit(Overloaded{
                 [&](const Map& map) { std::ranges::for_each(map.operands, add_unless_contiguous); },
                 [&](const Copy& copy) { add_unless_contiguous(copy.from); },
                 [&](const Join& join) {
                   if (join.rows > 1) ids = join.parts;
                 },
                 [](const Cast&) {},
                 [&](const auto&) { ids = OperandsOf(step); },
             },
             step.primitive);
  return ids;
}

struct Schedule {
  int readers = 0;
  int pull_depth = 0;
  bool is_resident = false;  // Computed whole at its turn, and not pulled by its reader.
  StepId last_read = 0;      // The last turn at which it is read.
  std::optional<size_t> result;
};

// Walks backwards, so that all readers of a step are settled before the step is.
std::vector<Schedule> MakeSchedule(const Plan& plan) {
  std::vector<Schedule> schedule(plan.steps.size());
  for (size_t i = 0; i < plan.results.size(); ++i) {
    schedule[plan.results[i]] = {.readers = 1, .last_read = plan.results[i], .result = i};
  }
  for (StepId id = plan.steps.size(); id-- > 0;) {
    Schedule& own = schedule[id];
    if (own.readers == 0) continue;
    const bool is_costly = !std::holds_alternative<Load>(plan.steps[id].primitive);
    own.is_resident |= (is_costly && own.readers > 1) || own.pull_depth >= kMaxPullDepth;
    for (const StepId operand : OperandsOf(plan.steps[id])) {
      Schedule& read = schedule[operand];
      ++read.readers;
      read.pull_depth = own.is_resident ? 1 : own.pull_depth + 1;
      read.last_read = std::max(read.last_read, own.is_resident ? id : own.last_read);
    }
    for (const StepId operand : RandomOperandsOf(plan.steps[id])) schedule[operand].is_resident = true;
  }
  return schedule;
}

// One run of a plan. The first failure is kept, and ends the run after the current block.
class CpuRun {
 public:
  explicit CpuRun(const Plan& plan) : plan_(plan), schedule_(MakeSchedule(plan)), resident_(plan.steps.size()) {}

  std::expected<void, Failure> Run(const Sink& sink) {
    std::vector<std::vector<StepId>> expiring(plan_.steps.size());
    for (StepId id = 0; id < plan_.steps.size() && !failure_; ++id) {
      if (schedule_[id].is_resident) {
        MakeResident(id);
        expiring[schedule_[id].last_read].push_back(id);
      }
      if (const auto& result = schedule_[id].result) Deliver(id, *result, sink);
      for (const StepId expired : expiring[id]) resident_[expired].reset();
    }
    if (failure_) return std::unexpected(*failure_);
    return {};
  }

 private:
  template <class Body>
  void ForEachBlock(const Step& step, const Body& body) {
    for (int64_t first = 0; first < step.count && !failure_; first += kBlockElements) {
      body(first, std::min(kBlockElements, step.count - first));
    }
  }

  void MakeResident(StepId id) {
    const Step& step = plan_.steps[id];
    Buffer whole = Allocate(step.bytes());
    ForEachBlock(step, [&](int64_t first, int64_t count) {
      Pull(id, first, count, whole.get() + first * ByteWidth(step.type));
    });
    resident_[id] = std::move(whole);
  }

  void Deliver(StepId id, size_t result, const Sink& sink) {
    const Step& step = plan_.steps[id];
    const Buffer block = Allocate(std::min(kBlockElements, step.count) * ByteWidth(step.type));
    ForEachBlock(step, [&](int64_t first, int64_t count) {
      Pull(id, first, count, block.get());
      if (!failure_ && !sink(result, {block.get(), static_cast<size_t>(count * ByteWidth(step.type))})) FailOnHost(id);
    });
  }

  void Pull(StepId id, int64_t first, int64_t count, std::byte* out) {
    const Step& step = plan_.steps[id];
    if (resident_[id]) {
      std::memcpy(out, resident_[id].get() + first * ByteWidth(step.type), count * ByteWidth(step.type));
      return;
    }
    const Block block{.type = step.type, .first = first, .count = count, .out = out};
    const FaultCode fault =
        std::visit([&](const auto& primitive) { return Compute(id, primitive, block); }, step.primitive);
    if (fault != kNoFault && !failure_) failure_ = Failure::OfFault(fault, id);
  }

  void PullView(const View& view, const Block& block) {
    if (view.is_contiguous()) {
      Pull(view.array, view.offset + block.first, block.count, block.out);
    } else {
      cpu::CopyBlock(view, resident_[view.array].get(), block);
    }
  }

  void FailOnHost(StepId id) { failure_ = {.kind = Failure::Kind::kHost, .step = id}; }

  FaultCode Compute(StepId id, const Load& load, const Block& block) {
    const int64_t width = ByteWidth(block.type);
    if (!load.read(block.first * width, {block.out, static_cast<size_t>(block.count * width)})) FailOnHost(id);
    return kNoFault;
  }

  FaultCode Compute(StepId /*id*/, const Map& map, const Block& block) {
    const int64_t bytes = block.count * ByteWidth(block.type);
    const Buffer scratch = Allocate(bytes * std::ssize(map.operands));
    std::array<const std::byte*, 3> operands = {scratch.get(), scratch.get(), scratch.get()};
    for (size_t i = 0; i < map.operands.size(); ++i) {
      Block operand = block;
      operand.out = scratch.get() + i * bytes;
      PullView(map.operands[i], operand);
      operands.at(i) = operand.out;
    }
    return failure_ ? kNoFault : cpu::MapBlock(map.op, operands, block);
  }

  FaultCode Compute(StepId /*id*/, const Cast& cast, const Block& block) {
    const ScalarCode from = plan_.steps[cast.from].type;
    const Buffer scratch = Allocate(block.count * ByteWidth(from));
    Pull(cast.from, block.first, block.count, scratch.get());
    return failure_ ? kNoFault : cpu::CastBlock(from, scratch.get(), block);
  }

  FaultCode Compute(StepId /*id*/, const Copy& copy, const Block& block) {
    PullView(copy.from, block);
    return kNoFault;
  }

  FaultCode Compute(StepId id, const Join& join, const Block& block) {
    const int64_t row_width = plan_.steps[id].count / join.rows;
    const int64_t end = block.first + block.count;
    for (int64_t row = block.first / row_width, start = row * row_width; start < end; ++row) {
      for (const StepId part : join.parts) {
        const int64_t part_width = plan_.steps[part].count / join.rows;
        const int64_t from = std::max(start, block.first);
        const int64_t to = std::min(start + part_width, end);
        if (from < to) {
          std::byte* out = block.out + (from - block.first) * ByteWidth(block.type);
          Pull(part, row * part_width + from - start, to - from, out);
        }
        start += part_width;
      }
    }
    return kNoFault;
  }

  std::span<const int64_t> Indices(StepId id) const {
    return {reinterpret_cast<const int64_t*>(resident_[id].get()), static_cast<size_t>(plan_.steps[id].count)};
  }

  FaultCode Compute(StepId /*id*/, const Gather& gather, const Block& block) {
    return cpu::GatherBlock(gather.data, resident_[gather.data.array].get(), Indices(gather.indices), block);
  }

  FaultCode Compute(StepId /*id*/, const Invert& invert, const Block& block) {
    cpu::InvertBlock(Indices(invert.indices), block);
    return kNoFault;
  }

  FaultCode Compute(StepId /*id*/, const Reduce& reduce, const Block& block) {
    return cpu::ReduceBlock(reduce, resident_[reduce.data.array].get(), block);
  }

  FaultCode Compute(StepId /*id*/, const MatMul& product, const Block& block) {
    const auto matrices = [&](StepId operand, int64_t matrix_size) {
      return cpu::Matrices{.data = resident_[operand].get(), .is_shared = plan_.steps[operand].count == matrix_size};
    };
    cpu::MatMulBlock(product, matrices(product.a, product.m * product.k), matrices(product.b, product.k * product.n),
                     block);
    return kNoFault;
  }

  const Plan& plan_;
  std::vector<Schedule> schedule_;
  std::vector<Buffer> resident_;
  std::optional<Failure> failure_;
};

class CpuBackend final : public Backend {
 public:
  std::string name() const override { return "cpu"; }
  std::string device_name() const override { return "host"; }
  std::expected<void, Failure> Run(const Plan& plan, const Sink& sink) override { return CpuRun(plan).Run(sink); }
};

}  // namespace

std::unique_ptr<Backend> MakeCpuBackend() { return std::make_unique<CpuBackend>(); }

}  // namespace whittle::kernels
