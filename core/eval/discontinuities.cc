#include "core/eval/discontinuities.h"

#include <algorithm>
#include <array>

namespace whittle {
namespace {

using enum Op;

bool MayHoldReals(const Value* value) {
  return value != nullptr && (IsFloatingPoint(value->dtype()) || value->dtype() == DType::kUndefined);
}

// With vendors' operators that quantize their input themselves, such as DynamicQuantizeMatMul.
bool Quantizes(const Node& node) {
  const bool casts_to_float8 = (node.op() == kCast || node.op() == kCastLike) && node.output(0) != nullptr &&
                               NameOf(node.output(0)->dtype()).starts_with("float") &&
                               BitWidth(node.output(0)->dtype()) <= 8;
  return casts_to_float8 || node.op_type().contains("Quantize");
}

std::vector<const Value*> ThresholdOperands(const Node& node) {
  constexpr std::array kThresholds = {kCeil,        kEqual, kFloor, kGreater, kGreaterOrEqual, kLess,
                                      kLessOrEqual, kMod,   kRange, kRound,   kSign,           kThresholdedRelu};
  constexpr auto kOthers = std::to_array<std::string_view>(
      {"ArgMax", "ArgMin", "Binarizer", "Hardmax", "LabelEncoder", "NonZero", "OneHot", "OneHotEncoder", "Shrink",
       "TopK", "TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor", "Unique"});
  const bool casts = node.op() == kCast || node.op() == kCastLike;
  if (casts) return MayHoldReals(node.output(0)) ? std::vector<const Value*>() : std::vector{node.input(0)};
  // A size is the floor of a product with the scale.
  if (node.op_type() == "Resize" || node.op_type() == "Upsample") return {node.input(1), node.input(2)};
  const bool is_threshold =
      std::ranges::contains(kThresholds, node.op()) || std::ranges::contains(kOthers, node.op_type());
  return is_threshold ? node.inputs() : std::vector<const Value*>();
}

// Runtimes differ in the last bits of these anyway, so no model can count on what exactly goes into them.
bool IsInexact(const Node& node) {
  constexpr std::array kInexact = {kAttention,
                                   kBatchNormalization,
                                   kConv,
                                   kConvTranspose,
                                   kCos,
                                   kEinsum,
                                   kErf,
                                   kExp,
                                   kGelu,
                                   kGemm,
                                   kInstanceNormalization,
                                   kLayerNormalization,
                                   kLogSoftmax,
                                   kMatMul,
                                   kRMSNormalization,
                                   kSigmoid,
                                   kSin,
                                   kSoftmax,
                                   kSoftplus,
                                   kTanh};
  return std::ranges::contains(kInexact, node.op());
}

// What a node's results, and the inputs of its bodies, may be made from.
std::vector<const Value*> SourcesOf(const Node& node) {
  std::vector<const Value*> sources = node.inputs();
  for (const Graph* body : node.bodies()) sources.append_range(body->return_node().inputs());
  return sources;
}

}  // namespace

DiscontinuitiesAhead Discontinuities::AheadOf(const Value& value) {
  if (!std::exchange(is_known_, true)) MarkAll();
  return value.id() < ahead_.size() ? ahead_[value.id()] : DiscontinuitiesAhead();
}

void Discontinuities::Inherit(const Value& old_value, const Value& replacement) {
  if (!is_known_) return;
  const DiscontinuitiesAhead ahead = AheadOf(old_value);
  if (ahead.has_threshold) MarkUpstream({&replacement}, &DiscontinuitiesAhead::has_threshold);
  if (ahead.has_quantizer) MarkUpstream({&replacement}, &DiscontinuitiesAhead::has_quantizer);
}

void Discontinuities::MarkAll() {
  ahead_.clear();
  for (const Node* node : NodesUnder(model_.graph(), Sealed::kInclude)) {
    MarkUpstream(ThresholdOperands(*node), &DiscontinuitiesAhead::has_threshold);
    if (Quantizes(*node)) MarkUpstream(node->inputs(), &DiscontinuitiesAhead::has_quantizer);
  }
}

void Discontinuities::MarkUpstream(std::vector<const Value*> values, bool DiscontinuitiesAhead::* kind) {
  ahead_.resize(model_.value_id_limit());
  while (!values.empty()) {
    const Value* value = values.back();
    values.pop_back();
    if (!MayHoldReals(value) || std::exchange(ahead_[value->id()].*kind, true)) continue;
    const bool is_body_input = value->role() == Value::Role::kInput && value->graph() != nullptr;
    const Node* source = is_body_input ? value->graph()->owner() : value->producer();
    if (source == nullptr || source->op() == kShape || source->op() == kSize) continue;
    if (kind == &DiscontinuitiesAhead::has_quantizer || !IsInexact(*source)) values.append_range(SourcesOf(*source));
  }
}

}  // namespace whittle
