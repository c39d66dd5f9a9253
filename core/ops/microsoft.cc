// ONNX Runtime's own layers and activations, and what it keeps of ONNX's experiments.
// microsoft_transformers.cc has its attention and normalizations.

#include <algorithm>
#include <array>

#include "core/ops/shapes.h"

namespace whittle::ops {
namespace {

Inferred InferMatMulNBits(const Node& node) {
  const Shape* rows = node.input(0)->shape();
  const int64_t columns = Attributes(node).Int("N");
  if (rows == nullptr || rows->empty() || columns <= 0) return Gives(node, std::nullopt);
  Shape shape = *rows;
  shape.back() = columns;
  return Gives(node, std::move(shape));
}

// A table of uint8 holds several codes in each element.
Inferred InferGatherBlockQuantized(const Node& node) {
  const Attributes attributes(node);
  const Shape* table = node.input(0)->shape();
  const Shape* indices = node.input(1)->shape();
  const int64_t bits = node.input(0)->dtype() == DType::kUint8 ? attributes.Int("bits") : 8;
  std::optional<Shape> shape;
  if (table != nullptr && table->size() == 2 && indices != nullptr && attributes.Int("gather_axis") == 0 &&
      (bits == 2 || bits == 4 || bits == 8)) {
    shape = *indices;
    shape->push_back(table->back() * Dim(8 / bits));
  }
  return std::vector{Type::OfTensor(node.input(2)->dtype(), std::move(shape))};
}

// As for a MatMul, but what is odd stays unknown, since no standard says that it must fail.
Inferred InferMatrixProduct(DType dtype, const Shape* a, const Shape* b) {
  if (a == nullptr || b == nullptr || a->size() < 2 || b->size() < 2) return Gives(dtype, std::nullopt);
  const auto shape = ProductShape(*a, *b);
  return Gives(dtype, shape ? std::optional(*shape) : std::nullopt);
}

Inferred InferFusedMatMul(const Node& node) {
  const Attributes attributes(node);
  std::array<Shape, 2> factors;
  for (size_t slot = 0; slot < factors.size(); ++slot) {
    Shape& shape = factors.at(slot);
    shape = node.input(slot)->shape() == nullptr ? Shape() : *node.input(slot)->shape();
    if (shape.size() < 2) return Gives(node, std::nullopt);
    if (attributes.Flag(slot == 0 ? "transBatchA" : "transBatchB"))
      std::rotate(shape.begin(), shape.begin() + 1, shape.end() - 1);
    if (attributes.Flag(slot == 0 ? "transA" : "transB")) std::swap(shape.end()[-2], shape.back());
  }
  return InferMatrixProduct(node.input(0)->dtype(), &factors.front(), &factors.back());
}

// It has the type of its first scale.
Inferred InferQuantizedMatMul(const Node& node) {
  return InferMatrixProduct(node.input(2)->dtype(), node.input(0)->shape(), node.input(1)->shape());
}

Inferred InferQuantizedLstm(const Node& node) {
  const Attributes attributes(node);
  const Shape* x = node.input(0)->shape();
  const int64_t hidden = attributes.Int("hidden_size");
  if (x == nullptr || x->size() != 3 || hidden <= 0) return std::vector(3, Type::OfTensor(DType::kFloat));
  const Dim directions = attributes.String("direction") == "bidirectional" ? 2 : 1;
  const Type state = Type::OfTensor(DType::kFloat, Shape{directions, (*x)[1], hidden});
  return std::vector{Type::OfTensor(DType::kFloat, Shape{(*x)[0], directions, (*x)[1], hidden}), state, state};
}

constexpr OpDef LikeInput(std::string_view name, Arity inputs, AttributeDefs attributes = {},
                          Domain domain = Domain::kMicrosoft) {
  return {.domain = domain,
          .name = name,
          .inputs = inputs,
          .attributes = attributes,
          .traits = Trait::kInexact,
          .infer = InferLikeInput};
}

constexpr AttributeDefs kExpertAttributes = {attr::Float("activation_alpha"),
                                             attr::Float("activation_beta"),
                                             attr::String("activation_type"),
                                             attr::Int("block_size"),
                                             attr::Int("expert_weight_bits"),
                                             attr::Int("k"),
                                             attr::Int("normalize_routing_weights"),
                                             attr::Int("swiglu_fusion"),
                                             attr::Float("swiglu_limit"),
                                             attr::Int("use_sparse_mixer")};

constexpr OpDef Experts(std::string_view name, size_t max_inputs) {
  OpDef def = LikeInput(name, {3, max_inputs}, kExpertAttributes);
  def.traits = def.traits | Trait::kQuadratic;
  return def;
}

constexpr auto kRows = std::to_array<OpDef>({
    LikeInput("BiasAdd", {3, 3}),
    LikeInput("BiasGelu", {2, 2}),
    Experts("MoE", 8),
    Experts("QMoE", 14),
    // Experimental operators that ONNX has dropped.
    LikeInput("Affine", {1, 1}, {attr::Float("alpha", 1), attr::Float("beta")}, Domain::kOnnxRuntime),
    LikeInput("ImageScaler", {1, 1}, {attr::Floats("bias"), attr::Float("scale", 1)}, Domain::kOnnxRuntime),
    LikeInput("ParametricSoftplus", {1, 1}, {attr::Float("alpha"), attr::Float("beta")}, Domain::kOnnxRuntime),
    LikeInput("Scale", {1, 1}, {attr::Float("scale", 1)}, Domain::kOnnxRuntime),
    LikeInput("ScaledTanh", {1, 1}, {attr::Float("alpha"), attr::Float("beta")}, Domain::kOnnxRuntime),
    {.domain = Domain::kMicrosoft,
     .name = "DynamicQuantizeLSTM",
     .inputs = {3, 12},
     .outputs = {0, 3},
     .attributes = {attr::Float("clip"), attr::String("direction", "forward"), attr::Int("hidden_size"),
                    attr::Int("input_forget")},
     .traits = Trait::kInexact | Trait::kQuadratic,
     .infer = InferQuantizedLstm},
    {.domain = Domain::kMicrosoft,
     .name = "DynamicQuantizeMatMul",
     .inputs = {3, 5},
     .traits = Trait::kInexact | Trait::kQuadratic,
     .infer = InferQuantizedMatMul},
    {.domain = Domain::kMicrosoft,
     .name = "FusedMatMul",
     .inputs = {2, 2},
     .attributes = {attr::Float("alpha", 1), attr::Flag("transA"), attr::Flag("transB"), attr::Flag("transBatchA"),
                    attr::Flag("transBatchB")},
     .traits = Trait::kInexact | Trait::kQuadratic,
     .infer = InferFusedMatMul},
    {.domain = Domain::kMicrosoft,
     .name = "MatMulBnb4",
     .inputs = {3, 3},
     .attributes = {attr::Int("K"), attr::Int("N"), attr::Int("block_size"), attr::Int("quant_type")},
     .traits = Trait::kInexact | Trait::kQuadratic,
     .infer = InferMatMulNBits},
    {.domain = Domain::kMicrosoft,
     .name = "MatMulIntegerToFloat",
     .inputs = {4, 7},
     .traits = Trait::kInexact | Trait::kQuadratic,
     .infer = InferQuantizedMatMul},
    {.op = Op::kMsFastGelu,
     .domain = Domain::kMicrosoft,
     .name = "FastGelu",
     .inputs = {1, 2},
     .traits = Trait::kTakesFloat16,
     .infer = InferLikeInput},
    {.op = Op::kMsFusedConv,
     .domain = Domain::kMicrosoft,
     .name = "FusedConv",
     .inputs = {2, 4},
     .attributes = {attr::String("activation"), attr::Floats("activation_params"), attr::String("auto_pad", "NOTSET"),
                    attr::Ints("dilations"), attr::Int("group", 1), attr::Ints("kernel_shape"), attr::Ints("pads"),
                    attr::Ints("strides")},
     .traits = Trait::kInexact,
     .infer = InferWindowed},
    {.op = Op::kMsGatherBlockQuantized,
     .domain = Domain::kMicrosoft,
     .name = "GatherBlockQuantized",
     .inputs = {3, 4},
     .attributes = {attr::Int("bits", 4), attr::Int("block_size", 128), attr::Int("gather_axis"),
                    attr::Int("quantize_axis", 1)},
     .traits = Trait::kTakesFloat16,
     .infer = InferGatherBlockQuantized},
    {.op = Op::kMsGelu,
     .domain = Domain::kMicrosoft,
     .name = "Gelu",
     .traits = Trait::kTakesFloat16,
     .infer = InferLikeInput},
    {.op = Op::kMsMatMulNBits,
     .domain = Domain::kMicrosoft,
     .name = "MatMulNBits",
     .inputs = {3, 6},
     .attributes = {attr::Int("K"), attr::Int("N"), attr::Int("accuracy_level"), attr::Int("bits", 4),
                    attr::Int("block_size")},
     .traits = Trait::kInexact | Trait::kProduct | Trait::kTakesFloat16,
     .infer = InferMatMulNBits},
    {.op = Op::kMsQuickGelu,
     .domain = Domain::kMicrosoft,
     .name = "QuickGelu",
     .attributes = {attr::Float("alpha", 1.702F)},
     .traits = Trait::kTakesFloat16,
     .infer = InferLikeInput},
});

}  // namespace

std::span<const OpDef> MicrosoftOps() { return kRows; }

}  // namespace whittle::ops
