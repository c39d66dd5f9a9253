#include "core/ops/slicing.h"

#include <algorithm>
#include <limits>

#include "core/base/error.h"
#include "core/ops/elements.h"
#include "core/ops/operands.h"
#include "core/sym/zero_cases.h"

namespace whittle::ops {
namespace {

// Exporters write "to the end" as a huge number. No real axis is this long.
constexpr int64_t kBeyondAnySize = int64_t{1} << 56;

std::optional<Shape> DimsOf(const Node& node, std::string_view attribute, size_t slot) {
  const auto* values = node.attribute<Ints>(attribute);
  return values != nullptr ? ShapeOf(*values) : ElementsOf(node.input(slot));
}

// Where a start or an end lies, between `lowest` and `highest`. Unknown if it may count from either side.
Dim Position(const Dim& bound, const Dim& size, const Dim& lowest, const Dim& highest) {
  const int64_t number = bound.number().value_or(0);
  if (number >= kBeyondAnySize || number == std::numeric_limits<int32_t>::max()) return highest;
  if (number <= -kBeyondAnySize) return lowest;
  if (ProvablyAtLeast(bound, 0)) return bound.Is(0) && lowest.Is(0) ? bound : Min(bound, highest);
  // A bound that may be zero still counts from the back, if the axis is empty whenever it is.
  const bool is_from_back =
      ProvablyAtLeast(-1, bound) || (lowest.Is(0) && ProvablyAtLeast(0, bound) && ZeroImplies(bound * -1, {&size, 1}));
  return is_from_back ? Max(bound + size, lowest) : Dim();
}

}  // namespace

std::expected<std::optional<std::vector<Cut>>, std::string> CutsOf(const Node& slice, size_t rank) {
  const auto starts = DimsOf(slice, "starts", 1);
  const auto ends = DimsOf(slice, "ends", 2);
  IntList axes = ListOf(slice, "axes", 3);
  IntList steps = ListOf(slice, "steps", 4);
  if (!starts || !ends) return std::nullopt;
  const size_t count = starts->size();
  if (!axes.is_given) axes.values = AllAxes(count);
  if (!steps.is_given) steps.values.emplace(count, 1);
  if (!axes.values || !steps.values) return std::nullopt;
  if (ends->size() != count || axes.values->size() != count || steps.values->size() != count) {
    return std::unexpected("its starts, ends, axes and steps differ in length");
  }
  if (std::ranges::contains(*steps.values, 0)) return std::unexpected("a step is zero");
  const std::vector<size_t> positions = WHITTLE_TRY(ResolveAxes(*axes.values, rank));
  std::vector<Cut> cuts;
  for (size_t i = 0; i < count; ++i) {
    cuts.push_back({.axis = positions[i],
                    .start = (*starts)[i],
                    .end = (*ends)[i],
                    .step = std::clamp((*steps.values)[i], -kBeyondAnySize, kBeyondAnySize)});
  }
  return cuts;
}

Stretch Resolve(const Cut& cut, const Dim& size) {
  if (size.Is(0)) return {.first = 0, .count = 0};
  if (cut.step > 0) {
    const Dim first = Position(cut.start, size, 0, size);
    const Dim span = Max(Position(cut.end, size, 0, size) - first, 0);
    return {.first = first, .count = FloorDiv(span + (cut.step - 1), cut.step)};
  }
  // ONNX Runtime reads these two as "to the end" in either direction, and the specification clamps them.
  if (cut.end.Is(std::numeric_limits<int64_t>::max()) || cut.end.Is(std::numeric_limits<int32_t>::max()) ||
      !cut.end.number())
    return {};
  // An empty axis has no first element to clamp to.
  const Dim first = cut.start.Is(-1) ? size - 1 : Min(Position(cut.start, size, 0, size - 1), size - 1);
  const Dim span = Max(first - Position(cut.end, size, -1, size - 1), 0);
  return {.first = first, .count = FloorDiv(span + (-cut.step - 1), -cut.step)};
}

std::optional<Shape> PadsOf(const Node& pad, size_t rank) {
  const auto given = DimsOf(pad, "pads", 1);
  const auto axes = pad.input(3) == nullptr ? AllAxes(rank) : KnownInts(pad.input(3));
  if (!given || !axes || given->size() != 2 * axes->size()) return std::nullopt;
  const auto positions = ResolveAxes(*axes, rank);
  if (!positions) return std::nullopt;
  Shape pads(2 * rank, 0);
  for (size_t i = 0; i < positions->size(); ++i) {
    pads[(*positions)[i]] = (*given)[i];
    pads[(*positions)[i] + rank] = (*given)[i + positions->size()];
  }
  return pads;
}

}  // namespace whittle::ops
