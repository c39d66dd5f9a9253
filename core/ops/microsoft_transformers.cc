// ONNX Runtime's attention and normalizations. A cache may share its buffer with the past, so its length is left open.

#include <array>

#include "core/ops/shapes.h"

namespace whittle::ops {
namespace {

const Shape* ShapeIfRank(const Value* value, size_t rank) {
  return value != nullptr && value->shape() != nullptr && value->shape()->size() == rank ? value->shape() : nullptr;
}

// [batch, length, width], with the first two sizes of `like`.
Type ByToken(const Shape* like, DType dtype, const Dim& width) {
  return Type::OfTensor(dtype, like == nullptr ? std::nullopt : std::optional(Shape{(*like)[0], (*like)[1], width}));
}

// Without keys, the first operand holds the queries, the keys and the values.
Inferred InferGroupQueryAttention(const Node& node) {
  constexpr int64_t kMaxHeads = 1 << 20;
  const DType dtype = node.input(0)->dtype();
  const Shape* query = ShapeIfRank(node.input(0), 3);
  const int64_t heads = Attributes(node).Int("num_heads");
  const int64_t shared = Attributes(node).Int("kv_num_heads");
  const Type cache = Type::OfTensor(node.input(3) == nullptr ? dtype : node.input(3)->dtype());
  if (query == nullptr || heads <= 0 || shared <= 0 || heads > kMaxHeads || shared > heads)
    return std::vector{Type::OfTensor(dtype), cache, cache};
  const Dim size = FloorDiv(query->back(), node.input(1) == nullptr ? heads + 2 * shared : heads);
  const Type present = cache.WithShape(Shape{query->front(), shared, Dim(), size});
  return std::vector{ByToken(query, dtype, size * heads), present, present, Type::OfTensor(dtype)};
}

Inferred InferMultiHeadAttention(const Node& node) {
  const DType dtype = node.input(0)->dtype();
  Dim width;
  if (const Shape* joined = ShapeIfRank(node.input(2), 3)) width = joined->back();
  if (const Shape* by_heads = ShapeIfRank(node.input(2), 4)) width = (*by_heads)[1] * (*by_heads)[3];
  const Type cache = Type::OfTensor(dtype);
  return std::vector{ByToken(ShapeIfRank(node.input(0), 3), dtype, width), cache, cache, cache};
}

Inferred InferAttention(const Node& node) {
  const DType dtype = node.input(0)->dtype();
  const Shape* weights = ShapeIfRank(node.input(1), 2);
  const Ints widths = node.attribute_or("qkv_hidden_sizes", Ints());
  Dim width = weights != nullptr && widths.empty() ? FloorDiv(weights->back(), 3) : Dim();
  if (widths.size() == 3) width = widths.back();
  return std::vector{ByToken(ShapeIfRank(node.input(0), 3), dtype, width), Type::OfTensor(dtype)};
}

// The last result is the sum that was normalized.
Inferred InferSkipNormalization(const Node& node) {
  const Type statistic = Type::OfTensor(DType::kFloat);
  return std::vector{node.input(0)->type(), statistic, statistic, node.input(0)->type()};
}

Inferred InferEmbedNormalization(const Node& node) {
  const Value* words = node.input(2);
  if (words == nullptr) return std::vector<Type>();
  const Shape* table = ShapeIfRank(words, 2);
  const Type embedded =
      ByToken(ShapeIfRank(node.input(0), 2), words->dtype(), table == nullptr ? Dim() : table->back());
  return std::vector{embedded, Type::OfTensor(DType::kInt32), embedded};
}

// It has the type of its scale. That of its statistics is left to their declarations.
Inferred InferNormalization(const Node& node) {
  const Shape* shape = node.input(0)->shape();
  return Gives(node.input(1)->dtype(), shape == nullptr ? std::nullopt : std::optional(*shape));
}

constexpr Trait kAttends = Trait::kInexact | Trait::kQuadratic;
constexpr Trait kScalesDown = Trait::kInexact | Trait::kSquashes;

constexpr OpDef Normalization(std::string_view name, size_t max_inputs) {
  return {.domain = Domain::kOnnxRuntime,
          .name = name,
          .inputs = {2, max_inputs},
          .outputs = {1, max_inputs},
          .attributes = {attr::Int("axis", -1), attr::Float("epsilon", 1e-5F), attr::Int("stash_type", 1)},
          .traits = kScalesDown,
          .infer = InferNormalization};
}

constexpr OpDef SkipNormalization(std::string_view name, size_t max_inputs) {
  return {.domain = Domain::kMicrosoft,
          .name = name,
          .inputs = {3, max_inputs},
          .outputs = {1, 4},
          .attributes = {attr::Float("epsilon", 1e-12F)},
          .traits = Trait::kInexact,
          .infer = InferSkipNormalization};
}

constexpr auto kRows = std::to_array<OpDef>({
    // Before opset 17.
    Normalization("LayerNormalization", 3),
    Normalization("SimplifiedLayerNormalization", 2),
    SkipNormalization("SkipLayerNormalization", 5),
    SkipNormalization("SkipSimplifiedLayerNormalization", 4),
    {.domain = Domain::kMicrosoft,
     .name = "Attention",
     .inputs = {2, 7},
     .outputs = {1, 2},
     .attributes = {attr::Int("do_rotary"), attr::Float("mask_filter_value", -10000), attr::Int("num_heads"),
                    attr::Ints("qkv_hidden_sizes"), attr::Int("rotary_embedding_dim"), attr::Float("scale"),
                    attr::Int("unidirectional")},
     .traits = kAttends | Trait::kProduct,
     .infer = InferAttention},
    {.domain = Domain::kMicrosoft,
     .name = "EmbedLayerNormalization",
     .inputs = {1, 9},
     .outputs = {1, 3},
     .attributes = {attr::Float("epsilon", 1e-12F), attr::Int("mask_index_type", 1)},
     .traits = Trait::kInexact,
     .infer = InferEmbedNormalization},
    {.domain = Domain::kMicrosoft,
     .name = "GroupNorm",
     .inputs = {3, 3},
     .attributes = {attr::Int("activation"), attr::Int("channels_last", 1), attr::Float("epsilon", 1e-5F),
                    attr::Int("groups")},
     .traits = kScalesDown,
     .infer = InferLikeInput},
    {.op = Op::kMsGroupQueryAttention,
     .domain = Domain::kMicrosoft,
     .name = "GroupQueryAttention",
     .inputs = {1, 12},
     .outputs = {1, 4},
     .attributes = {attr::Int("do_rotary"), attr::Int("kv_num_heads"), attr::Int("local_window_size", -1),
                    attr::Int("num_heads"), attr::Int("qk_output"), attr::Int("rotary_interleaved"),
                    attr::Float("scale"), attr::Int("smooth_softmax"), attr::Float("softcap")},
     .traits = kAttends,
     .infer = InferGroupQueryAttention},
    {.op = Op::kMsMultiHeadAttention,
     .domain = Domain::kMicrosoft,
     .name = "MultiHeadAttention",
     .inputs = {1, 8},
     .outputs = {1, 4},
     .attributes = {attr::Float("mask_filter_value", -10000), attr::Int("num_heads"), attr::Float("scale"),
                    attr::Int("unidirectional")},
     .traits = kAttends,
     .infer = InferMultiHeadAttention},
    {.op = Op::kMsRotaryEmbedding,
     .domain = Domain::kMicrosoft,
     .name = "RotaryEmbedding",
     .inputs = {4, 4},
     .attributes = {attr::Int("interleaved"), attr::Int("is_packed_batching"), attr::Int("num_heads"),
                    attr::Int("rotary_embedding_dim"), attr::Float("scale", 1)},
     .traits = Trait::kInexact | Trait::kTakesFloat16,
     .infer = InferLikeInput},
});

}  // namespace

std::span<const OpDef> MicrosoftTransformerOps() { return kRows; }

}  // namespace whittle::ops
