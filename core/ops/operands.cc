#include "core/ops/operands.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/base/error.h"
#include "core/ops/attributes.h"

namespace whittle::ops {

std::optional<Ints> KnownInts(const Value* value) {
  return value == nullptr || value->contents() == nullptr ? std::nullopt : value->contents()->AsInts();
}

std::optional<int64_t> KnownInt(const Value* value) {
  const auto ints = KnownInts(value);
  return ints && ints->size() == 1 ? std::optional(ints->front()) : std::nullopt;
}

std::optional<double> FillOf(const Value* value) {
  if (value == nullptr || value->contents() == nullptr) return std::nullopt;
  constexpr int64_t kExactInDouble = int64_t{1} << 53;
  std::vector<double> numbers = value->contents()->AsDoubles().value_or(std::vector<double>());
  for (const int64_t number : value->contents()->AsInts().value_or(Ints())) {
    if (number <= -kExactInDouble || number >= kExactInDouble) return std::nullopt;
    numbers.push_back(static_cast<double>(number));
  }
  if (numbers.empty() || std::ranges::count(numbers, numbers.front()) != std::ssize(numbers)) return std::nullopt;
  return numbers.front();
}

std::optional<size_t> KnownLength(const Value* value) {
  if (value == nullptr || value->shape() == nullptr || value->shape()->size() != 1) return std::nullopt;
  const auto length = value->shape()->front().number();
  return length && *length >= 0 && *length <= kSmallElements ? std::optional<size_t>(*length) : std::nullopt;
}

IntList ListOf(const Node& node, std::string_view attribute, size_t slot) {
  if (const auto* values = node.attribute<Ints>(attribute)) return {.is_given = true, .values = *values};
  return {.is_given = node.input(slot) != nullptr, .values = KnownInts(node.input(slot))};
}

Ints AllAxes(size_t rank) {
  Ints axes(rank);
  std::ranges::iota(axes, 0);
  return axes;
}

std::expected<size_t, std::string> ResolveAxis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) return std::unexpected(fmt::format("rank {} has no axis {}", rank, axis));
  return axis < 0 ? axis + count : axis;
}

std::expected<std::vector<size_t>, std::string> ResolveAxes(const Ints& axes, size_t rank) {
  std::vector<size_t> resolved;
  std::vector<bool> is_named(rank);
  for (const int64_t axis : axes) {
    const size_t position = WHITTLE_TRY(ResolveAxis(axis, rank));
    if (is_named[position]) return std::unexpected(fmt::format("axis {} is named twice", position));
    is_named[position] = true;
    resolved.push_back(position);
  }
  return resolved;
}

std::expected<std::vector<bool>, std::string> MarkAxes(const Ints& axes, size_t rank) {
  const std::vector<size_t> positions = WHITTLE_TRY(ResolveAxes(axes, rank));
  std::vector<bool> is_marked(rank);
  for (const size_t position : positions) is_marked[position] = true;
  return is_marked;
}

std::expected<size_t, std::string> AxisOf(const Node& node, size_t rank) {
  return ResolveAxis(Attributes(node).Int("axis"), rank);
}

int64_t SoftmaxAxis(const Node& softmax) {
  return softmax.attribute_or<int64_t>("axis", FlattensForSoftmax(softmax) ? 1 : -1);
}

std::optional<Ints> PermutationOf(const Node& transpose) {
  if (const auto* perm = transpose.attribute<Ints>("perm")) return *perm;
  const Shape* shape = transpose.input(0)->shape();
  if (shape == nullptr) return std::nullopt;
  Ints reversal;
  for (int64_t axis = std::ssize(*shape); axis-- > 0;) reversal.push_back(axis);
  return reversal;
}

AxisRange ReportedAxes(const Node& shape, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  const auto bound = [&](std::string_view name, int64_t fallback) -> size_t {
    const int64_t axis = shape.attribute_or(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + count : axis, 0, count);
  };
  const size_t first = bound("start", 0);
  return {.first = first, .last = std::max(first, bound("end", count))};
}

const Graph* BranchOf(const Node& if_node, bool condition) {
  const auto* branch = if_node.attribute_or<const Graph*>(condition ? "then_branch" : "else_branch", nullptr);
  const bool fits = branch != nullptr && branch->inputs().empty() && branch->ports().size() == if_node.outputs().size();
  return fits ? branch : nullptr;
}

const Graph* BodyOf(const Node& node) {
  return node.op() == Op::kLoop || node.op() == Op::kScan ? node.attribute_or<const Graph*>("body", nullptr) : nullptr;
}

const Node* ProducerIf(const Value* value, Op op) {
  const Node* producer = value == nullptr ? nullptr : value->producer();
  return producer != nullptr && producer->op() == op ? producer : nullptr;
}

bool MayBeEmpty(const Value& tensor) {
  return tensor.shape() == nullptr || !ProvablyAtLeast(Product(*tensor.shape()), 1);
}

bool HandsOn(const Graph& body, size_t input) {
  const Value* next = body.return_node().input(input - 1);
  if (const Node* copy = ProducerIf(next, Op::kIdentity)) next = copy->input(0);
  return input < body.inputs().size() && next == body.inputs()[input];
}

bool NeverStopsEarly(const Node& loop, const Graph& body) {
  constexpr size_t kCondition = 1;
  return (loop.input(kCondition) == nullptr || KnownInt(loop.input(kCondition)) == 1) &&
         (HandsOn(body, kCondition) || KnownInt(body.return_node().input(0)) == 1);
}

}  // namespace whittle::ops
