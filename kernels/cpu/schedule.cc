#include "kernels/cpu/schedule.h"

#include <algorithm>
#include <span>

#include "kernels/api/overloaded.h"

namespace whittle::kernels::cpu {
namespace {

// Pulling recurses, with blocks of scratch at each level.
constexpr int kMaxPullDepth = 16;
// A larger array is not held whole where strips of it will do.
constexpr int64_t kLargeBytes = int64_t{4} << 20;
// Each strip may be a system call.
constexpr int64_t kMinStripLength = 64;

enum class Access : uint8_t { kInOrder, kInStrips, kRandom };

struct Read {
  StepId array;
  Access access;
};

std::span<const View> ViewsOf(const Step& step) {
  if (const auto* map = std::get_if<Map>(&step.primitive)) return map->operands;
  const auto* copy = std::get_if<Copy>(&step.primitive);
  return copy == nullptr ? std::span<const View>() : std::span(&copy->from, 1);
}

std::vector<Read> ReadsOf(const Plan& plan, const Step& step) {
  std::vector<Read> reads;
  const auto add_strips = [&](StepId array, int64_t length) {
    const bool pays = length >= kMinStripLength && plan.steps[array].bytes() > kLargeBytes;
    reads.push_back({array, pays ? Access::kInStrips : Access::kRandom});
  };
  for (const View& view : ViewsOf(step)) {
    const Axis& strip = IsTransposition(view) ? view.axes.end()[-2] : view.axes.back();
    const bool repeats = std::ranges::any_of(view.axes, [](const Axis& axis) { return axis.stride == 0; });
    if (view.is_contiguous()) {
      reads.push_back({view.array, Access::kInOrder});
    } else {
      add_strips(view.array, strip.stride == 1 && !repeats ? strip.size : 0);
    }
  }
  std::visit(
      Overloaded{
          [&](const Cast& cast) { reads = {{cast.from, Access::kInOrder}}; },
          [&](const Reduce& reduce) { reads = {{reduce.data.array, Access::kInStrips}}; },
          [&](const MatMul& product) { reads = {{product.a, Access::kRandom}, {product.b, Access::kRandom}}; },
          [&](const Factor& factor) { reads = {{factor.matrices, Access::kInOrder}}; },
          [&](const Quantize& rows) { reads = {{rows.weights, Access::kInOrder}, {rows.importance, Access::kRandom}}; },
          [&](const Pack& pack) { reads = {{pack.codes, Access::kInOrder}}; },
          [&](const Invert& invert) { reads = {{invert.indices, Access::kRandom}}; },
          [&](const Gather& gather) {
            reads = {{gather.indices, Access::kRandom}};
            add_strips(gather.data.array, step.count <= plan.steps[gather.data.array].count ? gather.data.inner : 0);
          },
          [&](const Join& join) {
            for (const StepId part : join.parts) {
              if (join.rows > 1) add_strips(part, plan.steps[part].count / join.rows);
              if (join.rows <= 1) reads.push_back({part, Access::kInOrder});
            }
          },
          [](const auto&) {},
      },
      step.primitive);
  return reads;
}

// Whether making an array again for each reader costs less than holding it.
bool IsCheap(const Plan& plan, const Step& step) {
  const auto* cast = std::get_if<Cast>(&step.primitive);
  return std::holds_alternative<Load>((cast == nullptr ? step : plan.steps[cast->from]).primitive);
}

// Zero unless the step can only make whole matrices or records. A block of it is then a number of those.
int64_t WholeUnitsOf(const Step& step) {
  if (const auto* factor = std::get_if<Factor>(&step.primitive)) return factor->size * factor->size;
  const auto* quantize = std::get_if<Quantize>(&step.primitive);
  if (quantize == nullptr) return 0;
  // Many rows at once make a transposed weight cheap to read, and several blocks keep all threads at work.
  constexpr int64_t kBand = 32;
  constexpr int64_t kMaxElements = int64_t{1} << 20;
  const int64_t rows = std::min(kMaxElements / quantize->k, quantize->rows / 4);
  return std::max(rows / kBand, int64_t{1}) * kBand * quantize->record_bytes();
}

// Transpositions and products pay only on many whole rows at once. But each step that pulls them needs blocks as large.
int64_t BlockElementsOf(const Step& step, int pull_depth) {
  const int64_t max = (int64_t{1} << 22) / std::max(2 * pull_depth - 1, 1);
  const auto band = [&](int64_t width, int64_t min_elements, int64_t min_rows) {
    const int64_t elements = std::min(std::max(std::min(width, max) * min_rows, min_elements), max);
    return width > elements ? elements : elements / width * width;
  };
  // Each of its blocks reads all the indices.
  if (std::holds_alternative<Invert>(step.primitive)) return std::max(step.count, kBlockElements);
  if (const auto* product = std::get_if<MatMul>(&step.primitive); product != nullptr && step.count > 0)
    return band(product->n, 1 << 17, std::clamp<int64_t>(product->k, 24, 192));
  // Each of its blocks is one run of memory in every row of the operand.
  if (std::holds_alternative<Reduce>(step.primitive)) return 4 * kBlockElements;
  const auto views = ViewsOf(step);
  const auto transposed = std::ranges::find_if(views, IsTransposition);
  return transposed == views.end() ? kBlockElements : band(transposed->axes.back().size, 1 << 20, 128);
}

// Walks backwards, so that all readers of a step are settled before the step is.
void ChooseResidents(const Plan& plan, bool computes_strips, std::vector<Schedule>& schedule) {
  for (StepId id = plan.steps.size(); id-- > 0;) {
    Schedule& own = schedule[id];
    const Step& step = plan.steps[id];
    if (own.readers == 0) continue;
    own.is_resident |= WholeUnitsOf(step) > 0;
    own.is_resident |= (own.readers > 1 && !IsCheap(plan, step)) || own.pull_depth >= kMaxPullDepth ||
                       (own.is_read_in_strips && std::ranges::any_of(ViewsOf(step), IsTransposition));
    own.is_resident |= own.is_read_in_strips && !computes_strips && !std::holds_alternative<Load>(step.primitive);
    for (const auto [array, access] : ReadsOf(plan, step)) {
      Schedule& read = schedule[array];
      ++read.readers;
      read.pull_depth = std::max(read.pull_depth, own.is_resident ? 1 : own.pull_depth + 1);
      read.last_read = std::max(read.last_read, own.is_resident ? id : own.last_read);
      read.is_resident |= access == Access::kRandom;
      read.is_read_in_strips |= access == Access::kInStrips || (own.is_read_in_strips && !own.is_resident);
    }
  }
}

}  // namespace

bool IsTransposition(const View& view) {
  constexpr int64_t kMinSide = 8;
  if (view.axes.size() < 2) return false;
  const Axis& down = view.axes.end()[-2];
  const Axis& across = view.axes.back();
  return down.stride == 1 && across.stride > 1 && down.size >= kMinSide && across.size >= kMinSide;
}

std::vector<Schedule> MakeSchedule(const Plan& plan, bool computes_strips) {
  // A read of a file costs as much as moving some thousand bytes.
  constexpr int64_t kReadElements = int64_t{1} << 14;
  std::vector<Schedule> schedule(plan.steps.size());
  for (size_t i = 0; i < plan.results.size(); ++i) {
    schedule[plan.results[i]] = {.readers = 1, .last_read = plan.results[i], .result = i};
  }
  ChooseResidents(plan, computes_strips, schedule);
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    Schedule& own = schedule[id];
    const auto* load = std::get_if<Load>(&plan.steps[id].primitive);
    own.block_elements = load != nullptr && load->memory == nullptr
                             ? kReadElements
                             : BlockElementsOf(plan.steps[id], own.is_resident ? 0 : own.pull_depth);
    own.work = WorkOf(plan.steps[id]);
    for (const StepId operand : OperandsOf(plan.steps[id])) {
      const Schedule& read = schedule[operand];
      own.work += read.is_resident ? static_cast<double>(plan.steps[operand].count) : read.work;
      if (!read.is_resident && !read.is_read_in_strips)
        own.block_elements = std::max(own.block_elements, read.block_elements);
    }
    own.makes_whole_units = WholeUnitsOf(plan.steps[id]) > 0;
    if (own.makes_whole_units) own.block_elements = WholeUnitsOf(plan.steps[id]);
  }
  return schedule;
}

}  // namespace whittle::kernels::cpu
