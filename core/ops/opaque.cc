// Operators that no rule rewrites, and of which passes must know something all the same.

#include <array>

#include "core/ops/op_def.h"

namespace whittle::ops {
namespace {

using enum Trait;

constexpr OpDef Row(std::string_view name, Trait traits, Domain domain = Domain::kOnnx) {
  return {.domain = domain, .name = name, .traits = traits | kTraitsOnly};
}

constexpr std::array kRows = {
    Row("Bernoulli", kRandom | kSchemaInfersShapes),
    Row("CausalConvWithState", kQuadratic),
    Row("CumProd", kAccumulates | kSchemaInfersShapes),
    Row("CumSum", kAccumulates | kSchemaInfersShapes),
    Row("DFT", kQuadratic),
    Row("DepthToSpace", kSchemaInfersShapes),
    Row("Det", kQuadratic),
    Row("DynamicQuantizeLinear", kSchemaInfersShapes),
    Row("EyeLike", kSchemaInfersShapes),
    Row("GRU", kRecurrent | kProduct | kQuadratic | kSchemaInfersShapes),
    Row("GatherElements", kSchemaInfersShapes),
    Row("GatherND", kSchemaInfersShapes),
    Row("GlobalAveragePool", kAveragesWindows | kSchemaInfersShapes),
    Row("GlobalLpPool", kSchemaInfersShapes),
    Row("GlobalMaxPool", kSchemaInfersShapes),
    Row("GridSample", kTakesCoordinates | kSchemaInfersShapes),
    Row("GroupNormalization", kNormalizes | kSquashes),
    Row("Hardmax", kOrdersValues | kSchemaInfersShapes),
    Row("LRN", kSchemaInfersShapes),
    Row("LSTM", kRecurrent | kProduct | kQuadratic | kSchemaInfersShapes),
    Row("LinearAttention", kQuadratic),
    Row("LpNormalization", kSquashes | kSchemaInfersShapes),
    Row("MatMulInteger", kSchemaInfersShapes),
    Row("MaxRoiPool", kQuadratic),
    Row("Multinomial", kRandom),
    Row("NonMaxSuppression", kQuadratic | kSchemaInfersShapes),
    Row("NonZero", kOrdersValues | kSchemaInfersShapes),
    Row("OneHot", kOrdersValues | kShapedByOperands),
    Row("PRelu", kSchemaInfersShapes),
    Row("QLinearMatMul", kSchemaInfersShapes),
    Row("RNN", kRecurrent | kProduct | kQuadratic | kSchemaInfersShapes),
    Row("RandomNormal", kRandom | kSchemaInfersShapes),
    Row("RandomNormalLike", kRandom | kSchemaInfersShapes),
    Row("RandomUniform", kRandom | kSchemaInfersShapes),
    Row("RandomUniformLike", kRandom | kSchemaInfersShapes),
    Row("ReverseSequence", kSchemaInfersShapes),
    Row("RoiAlign", kTakesCoordinates | kQuadratic | kSchemaInfersShapes),
    Row("STFT", kQuadratic),
    Row("Scatter", kSchemaInfersShapes),
    Row("ScatterElements", kSelects | kSchemaInfersShapes),
    Row("Shrink", kOrdersValues | kSchemaInfersShapes),
    Row("SpaceToDepth", kSchemaInfersShapes),
    Row("TopK", kOrdersValues | kShapedByOperands | kSchemaInfersShapes),
    Row("Trilu", kSelects | kSchemaInfersShapes),
    Row("Unique", kOrdersValues),
    Row("Upsample", kShapedByOperands),
    Row("Binarizer", kOrdersValues, Domain::kMachineLearning),
    Row("LabelEncoder", kOrdersValues, Domain::kMachineLearning),
    Row("OneHotEncoder", kOrdersValues, Domain::kMachineLearning),
    Row("TreeEnsemble", kOrdersValues, Domain::kMachineLearning),
    Row("TreeEnsembleClassifier", kOrdersValues, Domain::kMachineLearning),
    Row("TreeEnsembleRegressor", kOrdersValues, Domain::kMachineLearning),
};

}  // namespace

std::span<const OpDef> OpaqueOps() { return kRows; }

}  // namespace whittle::ops
