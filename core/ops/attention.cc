// Attention, whose operands are [batch, heads, length, size], or [batch, length, heads * size].

#include <array>

#include "core/ops/shapes.h"

namespace whittle::ops {
namespace {

// An operand's shape with its heads on an axis of their own.
std::optional<Shape> ByHeads(const Node& node, size_t slot) {
  const Shape* shape = node.input(slot)->shape();
  const int64_t heads = Attributes(node).Int(slot == 0 ? "q_num_heads" : "kv_num_heads");
  if (shape != nullptr && shape->size() == 4) return *shape;
  if (shape == nullptr || shape->size() != 3 || heads <= 0) return std::nullopt;
  return Shape{(*shape)[0], heads, (*shape)[1], FloorDiv((*shape)[2], heads)};
}

// The keys or values of this call after those of the past.
Type Present(const Node& node, size_t slot, size_t past_slot) {
  std::optional<Shape> shape = ByHeads(node, slot);
  const Value* past = node.input(past_slot);
  const bool has_past = past != nullptr && past->shape() != nullptr && past->shape()->size() == 4;
  if (shape) (*shape)[2] = has_past ? (*shape)[2] + (*past->shape())[2] : Dim();
  return Type::OfTensor(node.input(slot)->dtype(), std::move(shape));
}

Inferred InferAttention(const Node& node) {
  std::optional<Shape> shape = ByHeads(node, 0);
  const std::optional<Shape> values = ByHeads(node, 2);
  if (shape) {
    const Shape query = *shape;
    const Dim size = values ? values->back() : Dim();
    shape = node.input(0)->shape()->size() == 4 ? Shape{query[0], query[1], query[2], size}
                                                : Shape{query[0], query[2], query[1] * size};
  }
  const DType dtype = node.input(0)->dtype();
  return std::vector{Type::OfTensor(dtype, shape), Present(node, 1, 4), Present(node, 2, 5), Type::OfTensor(dtype)};
}

constexpr auto kRows = std::to_array<OpDef>({
    {.op = Op::kAttention,
     .name = "Attention",
     .first_opset = 23,
     .inputs = {3, 7},
     .outputs = {1, 4},
     .attributes = {attr::Flag("is_causal"), attr::Int("kv_num_heads"), attr::Int("q_num_heads"),
                    attr::Int("qk_matmul_output_mode"), attr::Float("scale"), attr::Float("softcap"),
                    attr::Int("softmax_precision")},
     .traits = Trait::kInexact | Trait::kQuadratic | Trait::kProduct,
     .infer = InferAttention},
});

}  // namespace

std::span<const OpDef> AttentionOps() { return kRows; }

}  // namespace whittle::ops
