#include "core/ops/reshape_shapes.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/ops/elements.h"
#include "core/sym/zero_cases.h"

namespace whittle::ops {
namespace {

// The size that -1 stands for. A size on both sides cancels: were it 0, the node would fail.
std::expected<Dim, std::string> Remaining(Shape input, const Shape& others) {
  Shape divisors;
  for (const Dim& dim : others) {
    if (dim.Is(0)) return Dim();
    const auto same = std::ranges::find_if(input, [&](const Dim& own) { return ProvablyEqual(own, dim); });
    if (same == input.end()) {
      divisors.push_back(dim);
    } else {
      input.erase(same);
    }
  }
  const Dim total = Product(input);
  const Dim divisor = Product(divisors);
  Dim quotient = FloorDiv(total, divisor);
  if (ProvablyDifferent(quotient * divisor, total))
    return std::unexpected("the sizes do not divide the number of elements");
  return quotient;
}

// Whether the Reshape fails in every run in which entry `at` is zero and copies a size that is not.
bool NeverCopies(const Shape& input, const Shape& target, size_t at) {
  const bool has_open_size = std::ranges::contains(target, Dim(-1));
  Shape sizes = target;
  std::ranges::replace(sizes, Dim(-1), Dim(1));
  ZeroCases cases(input, sizes);
  return cases.Always([&] {
    if (!cases.IsZero(sizes[at]) || cases.IsZero(input[at])) return true;
    bool has_zero = false;
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (cases.IsZero(sizes[i]) && i >= input.size()) return true;
      has_zero |= cases.IsZero(sizes[i]) && cases.IsZero(input[i]);
    }
    return has_open_size ? has_zero : has_zero != cases.AnyIsZero(input);
  });
}

Dim SizeFor(const Shape* input, const Shape& target, size_t at, bool zero_copies) {
  const Dim& entry = target[at];
  if (input != nullptr && at < input->size() && ProvablyEqual(entry, (*input)[at])) return entry;
  if (!ProvablyAtLeast(entry, 0)) return {};
  if (!zero_copies || ProvablyAtLeast(entry, 1)) return entry;
  if (input == nullptr) return {};
  if (at >= input->size()) return entry;
  if (entry.Is(0)) return (*input)[at];
  const bool is_plain =
      std::ranges::all_of(target, [](const Dim& each) { return each.Is(-1) || ProvablyAtLeast(each, 0); });
  if (ZeroImplies(entry, {&(*input)[at], 1}) || (is_plain && NeverCopies(*input, target, at))) return entry;
  return UnlessZero(entry, (*input)[at]);
}

}  // namespace

std::expected<Shape, std::string> Reshaped(const Shape* input, const Shape& target, bool zero_copies) {
  if (std::ranges::count(target, Dim(-1)) > 1 ||
      std::ranges::any_of(target, [](const Dim& size) { return ProvablyAtLeast(-2, size); })) {
    return std::unexpected("its target " + ToString(target) + " is no shape");
  }
  Shape shape;
  for (size_t i = 0; i < target.size(); ++i) {
    if (zero_copies && target[i].Is(0) && input != nullptr && i >= input->size())
      return std::unexpected("it copies an axis past the rank");
    if (!target[i].Is(-1)) shape.push_back(SizeFor(input, target, i, zero_copies));
  }
  if (const auto open = std::ranges::find(target, Dim(-1)); open != target.end()) {
    const Dim rest = input == nullptr ? Dim() : WHITTLE_TRY(Remaining(*input, shape));
    shape.insert(shape.begin() + (open - target.begin()), rest);
  } else if (input != nullptr && ProvablyDifferent(Product(*input), Product(shape))) {
    return std::unexpected(ToString(*input) + " cannot become " + ToString(shape));
  }
  return shape;
}

Shape SizesKnownPositive(const Node& reshape) {
  const Shape target = ElementsOf(reshape.input(1)).value_or(Shape());
  const Shape* output = reshape.output(0)->shape();
  const auto open = std::ranges::find(target, Dim(-1));
  if (open == target.end() || output == nullptr || output->size() != target.size()) return {};
  Shape others = *output;
  others.erase(others.begin() + (open - target.begin()));
  return others;
}

std::optional<Ints> ConstantShapeOperand(const Shape& input, const Shape& output, std::span<const Dim> positive) {
  Ints target;
  for (size_t i = 0; i < output.size(); ++i) {
    const int64_t size = output[i].number().value_or(0);
    const bool can_copy = i < input.size() && ProvablyEqual(output[i], input[i]);
    target.push_back(size > 0 ? size : can_copy ? 0 : -1);
  }
  const auto open_sizes = std::ranges::count(target, -1);
  if (open_sizes > 1) return std::nullopt;
  for (size_t i = 0; i < output.size(); ++i) {
    if (open_sizes == 1 && target[i] == 0 && !ZeroImplies(output[i], positive)) return std::nullopt;
  }
  return target;
}

bool SurvivesZeros(const Shape& input, const Shape& output, std::span<const Dim> positive) {
  for (size_t i = 0; i < output.size(); ++i) {
    Shape excuses(std::from_range, positive);
    if (i < input.size()) excuses.push_back(input[i]);
    if (!ZeroImplies(output[i], excuses)) return false;
  }
  return true;
}

}  // namespace whittle::ops
