// ONNX Runtime's own attention and rotary embedding, which need no new opset. Its GroupQueryAttention is slower on a
// CPU than grouped queries are, and it fuses the normalizations itself when it loads a model.

#include "core/rewrite/builders.h"
#include "core/rewrite/driver.h"
#include "core/rules/attention_forms.h"
#include "core/rules/rotations.h"
#include "core/targets/targets.h"

namespace whittle {
namespace {

constexpr Refusal kFloatOnly = "ONNX Runtime has the fused operator for float only";

// With a mask it leaves its fast kernel, and is up to 5% slower than the nodes.
Outcome FuseAttention(const Node& root, Patch& patch) {
  // With smaller heads it is slower than the nodes.
  constexpr int64_t kMinHeadSize = 64;
  const std::optional<rules::DecomposedAttention> attention = rules::AttentionEndingIn(root);
  if (!attention || attention->is_grouped || !attention->masks.empty()) return NoMatch();
  const Value& q = *attention->q;
  const int64_t heads = (*q.shape())[1].number().value_or(0);
  const int64_t size = q.shape()->back().number().value_or(0);
  if (heads == 0 || size < kMinHeadSize || !attention->v->shape()->back().Is(size)) return NoMatch();
  if (const MaybeRefusal refusal = rules::WhyNotOneOperator(*attention)) return Decline(*refusal);
  if (q.dtype() != DType::kFloat) return Decline(kFloatOnly);

  const Value& k = EmitTranspose(patch, *attention->keys, {0, 1, 3, 2});
  const std::vector inputs = {&EmitReshape(patch, EmitTranspose(patch, q, {0, 2, 1, 3}), {0, 0, heads * size}), &k,
                              attention->v};
  const Value& fused = patch.Emit(Op::kMsMultiHeadAttention, inputs,
                                  {{"num_heads", heads}, {"scale", static_cast<float>(attention->scale)}});
  return patch.Replace(EmitTranspose(patch, EmitReshape(patch, fused, {0, 0, heads, size}), {0, 2, 1, 3}));
}

// [batch, length], counting up from zero.
const Value& EmitPositionIds(Patch& patch, const Value& x) {
  const auto number = [&](int64_t value) { return &patch.Constant(Tensor::OfInts(DType::kInt64, {}, Ints{value})); };
  const auto size = [&](int64_t axis) {
    return &patch.Emit(Op::kGather, {&patch.Emit(Op::kShape, {&x}), number(axis)});
  };
  const auto count = [&](int64_t axis) { return &patch.Emit(Op::kRange, {number(0), size(axis), number(1)}); };
  const Value& starts = EmitWithAxes(patch, Op::kUnsqueeze, patch.Emit(Op::kMul, {count(0), size(2)}), {1});
  return patch.Emit(Op::kAdd, {&starts, count(2)});
}

// The operator looks its angles up, so each token gets a row of its own. Then any position and any padding holds.
Outcome FuseRotation(const Node& root, Patch& patch) {
  const auto rotation = rules::RotationAt(root);
  if (!rotation) return NoMatch();
  if (const MaybeRefusal refusal = rules::WhyNotOneOperator(*rotation)) return Decline(*refusal);
  if (rotation->x->dtype() != DType::kFloat) return Decline(kFloatOnly);
  const auto halved = rules::WithHalfTables(patch, *rotation);
  if (!halved) return Decline(halved.error());
  const auto rows = [&](const Value* table) { return &patch.Emit(Op::kFlatten, {table}, {{"axis", int64_t{2}}}); };
  return patch.Replace(patch.Emit(
      Op::kMsRotaryEmbedding, {halved->x, &EmitPositionIds(patch, *halved->x), rows(halved->cos), rows(halved->sin)}));
}

}  // namespace

Pass OnnxRuntimeTransformersPass() {
  using enum Exactness;
  using enum Op;
  return {.name = "transformers",
          .description = "Fuses attention for --target onnxruntime, at the model's own opset",
          .rules = {{"fuse-onnxruntime-attention",
                     "Attention with no mask, and heads of at least 64 elements, becomes MultiHeadAttention",
                     {kMatMul},
                     kRounding,
                     FuseAttention},
                    {"fuse-onnxruntime-rotation",
                     "A rotary position embedding becomes ONNX Runtime's RotaryEmbedding",
                     {kAdd},
                     kRounding,
                     FuseRotation}},
          .run = RunRules,
          .target = Target::kOnnxRuntime};
}

}  // namespace whittle
