#include "core/ops/views.h"

#include <algorithm>

#include "core/ops/operands.h"

namespace whittle::ops {

bool Window::has_padding() const {
  return auto_pad().starts_with("SAME") || std::ranges::any_of(pads(0), [](int64_t amount) { return amount != 0; });
}

bool Window::is_dilated() const {
  return std::ranges::any_of(dilations(0), [](int64_t dilation) { return dilation != 1; });
}

std::optional<double> Clip::Number(std::string_view attribute, const Value* operand) const {
  const auto* number = node().attribute<float>(attribute);
  return number != nullptr ? std::optional<double>(*number) : FillOf(operand);
}

std::optional<double> Pad::constant_value() const {
  if (attributes().String("mode") != "constant") return std::nullopt;
  return node().input(2) != nullptr ? FillOf(node().input(2)) : attributes().Float("value");
}

std::expected<std::optional<std::vector<bool>>, std::string> Reduce::MarkAxes(size_t rank) const {
  const IntList axes = ListOf(node(), "axes", 1);
  if (axes.is_given && !axes.values) return std::nullopt;
  if (axes.values && !axes.values->empty()) return ops::MarkAxes(*axes.values, rank);
  return std::vector<bool>(rank, !attributes().Flag("noop_with_empty_axes"));
}

std::optional<Ints> Reduce::axes() const {
  const auto flags = x().shape() == nullptr ? std::nullopt : MarkAxes(x().shape()->size()).value_or(std::nullopt);
  if (!flags) return std::nullopt;
  Ints axes = AllAxes(flags->size());
  std::erase_if(axes, [&](int64_t axis) { return !(*flags)[axis]; });
  return axes;
}

}  // namespace whittle::ops
