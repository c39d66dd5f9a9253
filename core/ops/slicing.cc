#include "core/ops/slicing.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/base/error.h"
#include "core/ops/operands.h"

namespace whittle::ops {
namespace {

// Exporters write "to the end" as a huge number. No real axis is this long.
constexpr int64_t kBeyondAnySize = int64_t{1} << 56;

}  // namespace

std::expected<std::optional<std::vector<Cut>>, std::string> CutsOf(const Node& slice, size_t rank) {
  const IntList starts = ListOf(slice, "starts", 1);
  const IntList ends = ListOf(slice, "ends", 2);
  IntList axes = ListOf(slice, "axes", 3);
  IntList steps = ListOf(slice, "steps", 4);
  if (!starts.values || !ends.values) return std::nullopt;
  const size_t count = starts.values->size();
  if (!axes.is_given) std::ranges::iota(axes.values.emplace(count), 0);
  if (!steps.is_given) steps.values.emplace(count, 1);
  if (!axes.values || !steps.values) return std::nullopt;
  if (ends.values->size() != count || axes.values->size() != count || steps.values->size() != count) {
    return std::unexpected("its starts, ends, axes and steps differ in length");
  }
  if (std::ranges::contains(*steps.values, 0)) return std::unexpected("a step is zero");
  const std::vector<size_t> places = WHITTLE_TRY(ResolveAxes(*axes.values, rank));
  std::vector<Cut> cuts;
  for (size_t i = 0; i < count; ++i) {
    cuts.push_back({.axis = places[i],
                    .start = (*starts.values)[i],
                    .end = (*ends.values)[i],
                    .step = std::clamp((*steps.values)[i], -kBeyondAnySize, kBeyondAnySize)});
  }
  return cuts;
}

std::optional<Stretch> Resolve(const Cut& cut, int64_t size) {
  if (size == 0) return Stretch{};
  if (size >= kBeyondAnySize) return std::nullopt;
  const int64_t start = cut.start < 0 ? cut.start + size : cut.start;
  const int64_t end = cut.end < 0 ? cut.end + size : cut.end;
  // ONNX Runtime reads these two as "to the end" in either direction, and the specification clamps them.
  const bool is_sentinel =
      cut.end == std::numeric_limits<int64_t>::max() || cut.end == std::numeric_limits<int32_t>::max();
  if (is_sentinel && (cut.step < 0 || size > cut.end)) return std::nullopt;

  const int64_t last = cut.step > 0 ? size : size - 1;
  const int64_t first = std::clamp<int64_t>(start, 0, last);
  const int64_t span =
      cut.step > 0 ? std::clamp<int64_t>(end, 0, last) - first : first - std::clamp<int64_t>(end, -1, last);
  const int64_t stride = std::abs(cut.step);
  return Stretch{.first = first, .count = span <= 0 ? 0 : (span + stride - 1) / stride};
}

bool TakesAll(const Cut& cut) {
  if (cut.step == 1) return (cut.start == 0 || cut.start <= -kBeyondAnySize) && cut.end >= kBeyondAnySize;
  return cut.step == -1 && (cut.start == -1 || cut.start >= kBeyondAnySize) && cut.end <= -kBeyondAnySize;
}

}  // namespace whittle::ops
