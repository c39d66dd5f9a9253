// The layers of neural networks, none of which folds.

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/ops/elements.h"
#include "core/ops/operands.h"
#include "core/ops/shapes.h"

namespace whittle::ops {
namespace {

// A size computed from any other float depends on the precision of the multiplication.
Dim Scaled(const Dim& size, double scale) {
  constexpr double kSteps = 64;
  const bool is_exact = scale > 0 && scale <= kSteps && scale * kSteps == static_cast<int>(scale * kSteps);
  return is_exact ? FloorDiv(size * static_cast<int64_t>(scale * kSteps), static_cast<int64_t>(kSteps)) : Dim();
}

Inferred InferResize(const Node& node) {
  if (node.input(0)->shape() == nullptr) return Gives(node, std::nullopt);
  Shape shape = *node.input(0)->shape();
  const std::vector<size_t> axes =
      WHITTLE_TRY(ResolveAxes(node.attribute_or("axes", AllAxes(shape.size())), shape.size()));
  const Shape sizes = ElementsOf(node.input(3)).value_or(Shape());
  const Tensor* scales_tensor = node.input(2) == nullptr ? nullptr : node.input(2)->contents();
  const auto scales =
      (scales_tensor == nullptr ? std::nullopt : scales_tensor->AsDoubles()).value_or(std::vector<double>());
  const bool stretches = Attributes(node).String("keep_aspect_ratio_policy") == "stretch";
  const bool crops = Attributes(node).String("coordinate_transformation_mode") == "tf_crop_and_resize";
  for (size_t i = 0; i < axes.size(); ++i) {
    Dim& size = shape[axes[i]];
    size = sizes.size() == axes.size() && stretches ? sizes[i]
           : scales.size() == axes.size() && !crops ? Scaled(size, scales[i])
                                                    : Dim();
  }
  return Gives(node, std::move(shape));
}

constexpr OpDef Activation(Op op, std::string_view name, int64_t first_opset, const AttributeDefs& attributes = {},
                           Trait traits = {}) {
  return {.op = op,
          .name = name,
          .first_opset = first_opset,
          .attributes = attributes,
          .traits = traits,
          .infer = InferLikeInput,
          .axes = Axes::kPointwise};
}

constexpr OpDef Normalization(Op op, std::string_view name, int64_t first_opset, Arity inputs,
                              const AttributeDefs& attributes, Trait traits, Axes axes) {
  return {.op = op,
          .name = name,
          .first_opset = first_opset,
          .inputs = inputs,
          .attributes = attributes,
          .traits = traits,
          .infer = InferLikeInput,
          .axes = axes};
}

constexpr OpDef ArgExtreme(Op op, std::string_view name) {
  return {.op = op,
          .name = name,
          .attributes = {attr::Int("axis"), attr::Flag("keepdims", true), attr::Flag("select_last_index")},
          .traits = Trait::kOrdersValues | Trait::kSchemaInfersShapes,
          .axes = Axes::kArgExtreme};
}

Inferred InferConvInteger(const Node& node) {
  const std::vector<Type> types = WHITTLE_TRY(InferWindowed(node));
  const Shape* shape = types.front().shape();
  return Gives(DType::kInt32, shape == nullptr ? std::nullopt : std::optional(*shape));
}

constexpr auto kRows = std::to_array<OpDef>({
    {.name = "ConvInteger",
     .first_opset = 10,
     .inputs = {2, 4},
     .attributes = {attr::String("auto_pad", "NOTSET"), attr::Ints("dilations"), attr::Int("group", 1),
                    attr::Ints("kernel_shape"), attr::Ints("pads"), attr::Ints("strides")},
     .traits = Trait::kQuadratic,
     .infer = InferConvInteger},
    Activation(kUnnamed, "Celu", 12, {attr::Float("alpha", 1)}),
    Activation(Op::kElu, "Elu", 6, {attr::Float("alpha", 1)}),
    Activation(Op::kGelu, "Gelu", 20, {attr::String("approximate", "none")}, Trait::kInexact),
    Activation(Op::kHardSigmoid, "HardSigmoid", 6, {attr::Float("alpha", 0.2F), attr::Float("beta", 0.5F)},
               Trait::kSquashes),
    Activation(Op::kHardSwish, "HardSwish", 14),
    Activation(Op::kLeakyRelu, "LeakyRelu", 6, {attr::Float("alpha", 0.01F)}),
    Activation(Op::kMish, "Mish", 18),
    Activation(kUnnamed, "Selu", 6, {attr::Float("alpha", 1.6732632F), attr::Float("gamma", 1.050701F)}),
    Activation(Op::kSoftplus, "Softplus", 1, {}, Trait::kInexact),
    Activation(kUnnamed, "Softsign", 1, {}, Trait::kSquashes),
    Activation(Op::kSwish, "Swish", 24, {attr::Float("alpha", 1)}),
    Activation(kUnnamed, "ThresholdedRelu", 10, {attr::Float("alpha", 1)}, Trait::kOrdersValues),
    Normalization(Op::kBatchNormalization, "BatchNormalization", 9, {5, 5},
                  {attr::Float("epsilon", 1e-5F), attr::Float("momentum", 0.9F), attr::Flag("training_mode")},
                  Trait::kInexact | Trait::kSchemaInfersShapes | Trait::kNormalizes, Axes::kChannels),
    Normalization(Op::kInstanceNormalization, "InstanceNormalization", 6, {3, 3}, {attr::Float("epsilon", 1e-5F)},
                  Trait::kInexact | Trait::kSquashes | Trait::kNormalizes, Axes::kChannels),
    Normalization(Op::kLayerNormalization, "LayerNormalization", 17, {2, 3},
                  {attr::Int("axis", -1), attr::Float("epsilon", 1e-5F), attr::Int("stash_type", 1)},
                  Trait::kInexact | Trait::kSquashes | Trait::kNormalizes, Axes::kTrailing),
    Normalization(Op::kRMSNormalization, "RMSNormalization", 23, {2, 2},
                  {attr::Int("axis", -1), attr::Float("epsilon", 1e-5F), attr::Int("stash_type", 1)},
                  Trait::kInexact | Trait::kSchemaInfersShapes | Trait::kSquashes, Axes::kTrailing),
    Normalization(Op::kRotaryEmbedding, "RotaryEmbedding", 23, {3, 4},
                  {attr::Flag("interleaved"), attr::Int("num_heads"), attr::Int("rotary_embedding_dim")},
                  Trait::kSchemaInfersShapes, Axes::kFixed),
    Normalization(Op::kLogSoftmax, "LogSoftmax", 1, {1, 1}, {attr::Int("axis", -1)}, Trait::kInexact, Axes::kSoftmax),
    Normalization(Op::kSoftmax, "Softmax", 1, {1, 1}, {attr::Int("axis", -1)}, Trait::kInexact | Trait::kSquashes,
                  Axes::kSoftmax),
    ArgExtreme(Op::kArgMax, "ArgMax"),
    ArgExtreme(Op::kArgMin, "ArgMin"),
    {.op = Op::kAveragePool,
     .name = "AveragePool",
     .attributes = {attr::String("auto_pad", "NOTSET"), attr::Flag("ceil_mode"), attr::Flag("count_include_pad"),
                    attr::Ints("dilations"), attr::Ints("kernel_shape"), attr::Ints("pads"), attr::Ints("strides")},
     .traits = Trait::kAveragesWindows,
     .infer = InferWindowed},
    {.op = Op::kConv,
     .name = "Conv",
     .inputs = {2, 3},
     .attributes = {attr::String("auto_pad", "NOTSET"), attr::Ints("dilations"), attr::Int("group", 1),
                    attr::Ints("kernel_shape"), attr::Ints("pads"), attr::Ints("strides")},
     .traits = Trait::kInexact | Trait::kProduct,
     .infer = InferWindowed},
    {.op = Op::kConvTranspose,
     .name = "ConvTranspose",
     .inputs = {2, 3},
     .attributes = {attr::String("auto_pad", "NOTSET"), attr::Ints("dilations"), attr::Int("group", 1),
                    attr::Ints("kernel_shape"), attr::Ints("output_padding"), attr::Ints("output_shape"),
                    attr::Ints("pads"), attr::Ints("strides")},
     .traits = Trait::kInexact | Trait::kProduct,
     .infer = InferWindowed},
    {.op = Op::kMaxPool,
     .name = "MaxPool",
     .outputs = {1, 2},
     .attributes = {attr::String("auto_pad", "NOTSET"), attr::Flag("ceil_mode"), attr::Ints("dilations"),
                    attr::Ints("kernel_shape"), attr::Ints("pads"), attr::Int("storage_order"), attr::Ints("strides")},
     .infer = InferWindowed},
    {.op = Op::kResize,
     .name = "Resize",
     .first_opset = 11,
     .inputs = {1, 4},
     .attributes = {attr::Int("antialias"), attr::Ints("axes"),
                    attr::String("coordinate_transformation_mode", "half_pixel"), attr::Float("cubic_coeff_a", -0.75F),
                    attr::Int("exclude_outside"), attr::Float("extrapolation_value"),
                    attr::String("keep_aspect_ratio_policy", "stretch"), attr::String("mode", "nearest"),
                    attr::String("nearest_mode", "round_prefer_floor")},
     .traits = Trait::kShapedByOperands | Trait::kHasFloatSettings | Trait::kTakesCoordinates,
     .infer = InferResize},
    {.op = Op::kDequantizeLinear,
     .name = "DequantizeLinear",
     .first_opset = 10,
     .inputs = {2, 3},
     .attributes = {attr::Int("axis", 1), attr::Int("block_size"), attr::Int("output_dtype")},
     .traits = Trait::kQuantizes | Trait::kSchemaInfersShapes,
     .axes = Axes::kQuantize},
    {.op = Op::kQuantizeLinear,
     .name = "QuantizeLinear",
     .first_opset = 10,
     .inputs = {2, 3},
     .attributes = {attr::Int("axis", 1), attr::Int("block_size"), attr::Int("output_dtype"), attr::Int("precision"),
                    attr::Int("saturate", 1)},
     .traits = Trait::kQuantizes | Trait::kSchemaInfersShapes,
     .axes = Axes::kQuantize},
});

}  // namespace

std::span<const OpDef> NetworkOps() { return kRows; }

}  // namespace whittle::ops
