#include "core/ops/shapes.h"

#include <algorithm>
#include <functional>

#include "core/ops/elements.h"
#include "core/ops/operands.h"

namespace whittle::ops {

Inferred Gives(DType dtype, std::optional<Shape> shape) { return std::vector{Type::OfTensor(dtype, std::move(shape))}; }

Inferred Gives(const Node& node, std::optional<Shape> shape) { return Gives(node.input(0)->dtype(), std::move(shape)); }

Inferred InferLikeInput(const Node& node) { return std::vector{node.input(0)->type()}; }

std::optional<Shape> OfRank(std::optional<size_t> rank) { return rank ? std::optional(Shape(*rank)) : std::nullopt; }

std::expected<Shape, std::string> BroadcastShapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const auto dim = Broadcast(a[a.size() - back], b[b.size() - back]);
    if (!dim) return std::unexpected("shapes " + ToString(a) + " and " + ToString(b) + " do not broadcast");
    result[result.size() - back] = *dim;
  }
  return result;
}

std::expected<Shape, std::string> ProductShape(const Shape& a, const Shape& b) {
  const auto leading = [](const Shape& all) { return all.size() > 2 ? Shape(all.begin(), all.end() - 2) : Shape(); };
  Shape shape = WHITTLE_TRY(BroadcastShapes(leading(a), leading(b)));
  if (a.size() > 1) shape.push_back(a.end()[-2]);
  if (b.size() > 1) shape.push_back(b.back());
  return shape;
}

std::expected<std::optional<Shape>, std::string> ShapeFrom(const Value* sizes) {
  auto elements = ElementsOf(sizes);
  if (!elements) return OfRank(KnownLength(sizes));
  if (std::ranges::any_of(*elements, [](const Dim& size) { return ProvablyAtLeast(-1, size); }))
    return std::unexpected("a size is negative");
  return elements;
}

}  // namespace whittle::ops
