#include "core/fold/discontinuities.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/fold/domain_edges.h"
#include "core/ops/op_def.h"
#include "core/tensor/numbers.h"

namespace whittle {
namespace {

using enum Op;

bool MayHoldFloats(const Value* value) {
  return value != nullptr && (IsFloatingPoint(value->dtype()) || value->dtype() == DType::kUndefined);
}

// With vendors' operators that quantize their input themselves, such as DynamicQuantizeMatMul.
bool Quantizes(const Node& node) {
  const bool casts_to_float8 = (node.op() == kCast || node.op() == kCastLike) && node.output(0) != nullptr &&
                               NameOf(node.output(0)->dtype()).starts_with("float") &&
                               BitWidth(node.output(0)->dtype()) <= 8;
  return casts_to_float8 || node.op_type().contains("Quantize");
}

bool IsClipped(const Value* value) {
  return value != nullptr && value->producer() != nullptr && value->producer()->op() == kClip;
}

std::vector<const Value*> ThresholdOperands(const Node& node) {
  const bool casts = node.op() == kCast || node.op() == kCastLike;
  if (casts) return MayHoldFloats(node.output(0)) ? std::vector<const Value*>() : std::vector{node.input(0)};
  // A size is the floor of a product with the scale.
  if (node.op_type() == "Resize" || node.op_type() == "Upsample") return {node.input(1), node.input(2)};
  // Their domains end at 1, which any rounding can cross.
  if (HasWord("Acos Acosh Asin Atanh", node.op_type()) && !IsClipped(node.input(0))) return {node.input(0)};
  return ops::NameHasTrait(node, ops::Trait::kOrdersValues) ? node.inputs() : std::vector<const Value*>();
}

// What a node's results, and the inputs of its bodies, may be made from.
std::vector<const Value*> SourcesOf(const Node& node) {
  std::vector<const Value*> sources = node.inputs();
  for (const Graph* body : node.bodies()) sources.append_range(body->return_node().inputs());
  return sources;
}

// Trained weights use all their bits. The first few elements tell them from counts, selections and averages.
bool LooksTrained(const Value* operand) {
  constexpr int64_t kElementsToLookAt = 256;
  constexpr Number kFinestRoundStep = 1.0L / 64;
  const Tensor* weight = operand == nullptr ? nullptr : operand->contents();
  if (weight == nullptr || !HoldsNumbers(weight->dtype())) return operand != nullptr && operand->is_constant();
  const int64_t count = std::min(weight->count(), kElementsToLookAt);
  std::string bytes(PackedSize(weight->dtype(), count), '\0');
  if (!weight->bytes().ReadAt(0, std::as_writable_bytes(std::span(bytes)))) return false;
  const Tensor first(weight->dtype(), {count}, Bytes(std::move(bytes)));
  for (int64_t i = 0; i < count; ++i) {
    if (std::fmod(NumberAt(first, i), kFinestRoundStep) != 0) return true;
  }
  return false;
}

// No model can count on exactly what goes into a node on whose last bits runtimes differ. A product of whole numbers is
// exact in all of them.
bool HidesLastBits(const Node& node) {
  if (!ops::HasTrait(node.op(), ops::Trait::kInexact)) return false;
  const bool is_plain_product = ops::IsProduct(node) && node.op() != kAttention && node.op() != kMsMatMulNBits;
  return !is_plain_product || LooksTrained(node.input(0)) || LooksTrained(node.input(1));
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
  if (ahead.has_edge) MarkEdge(&replacement, ahead.has_edge_past_sum);
}

void Discontinuities::MarkAll() {
  ahead_.clear();
  for (const Node* node : NodesUnder(model_.graph(), Sealed::kInclude)) {
    MarkUpstream(ThresholdOperands(*node), &DiscontinuitiesAhead::has_threshold);
    MarkEdge(OperandWithEdge(*node), /*is_past_sum=*/false);
    if (Quantizes(*node)) MarkUpstream(node->inputs(), &DiscontinuitiesAhead::has_quantizer);
  }
}

void Discontinuities::MarkUpstream(std::vector<const Value*> values, bool DiscontinuitiesAhead::* kind) {
  ahead_.resize(model_.value_id_limit());
  while (!values.empty()) {
    const Value* value = values.back();
    values.pop_back();
    if (!MayHoldFloats(value) || std::exchange(ahead_[value->id()].*kind, true)) continue;
    const bool is_body_input = value->role() == Value::Role::kInput && value->graph() != nullptr;
    const Node* source = is_body_input ? value->graph()->owner() : value->producer();
    if (source == nullptr || source->op() == kShape || source->op() == kSize) continue;
    if (kind == &DiscontinuitiesAhead::has_quantizer || !HidesLastBits(*source))
      values.append_range(SourcesOf(*source));
  }
}

void Discontinuities::MarkEdge(const Value* value, bool is_past_sum) {
  if (value == nullptr) return;
  ahead_.resize(model_.value_id_limit());
  std::vector<std::pair<const Value*, bool>> open = {{value, is_past_sum}};
  while (!open.empty()) {
    const auto [each, has_passed_sum] = open.back();
    open.pop_back();
    if (!MayHoldFloats(each) || each->is_constant()) continue;
    DiscontinuitiesAhead& ahead = ahead_[each->id()];
    if (has_passed_sum ? ahead.has_edge_past_sum : ahead.has_edge) continue;
    ahead.has_edge = true;
    ahead.has_edge_past_sum = has_passed_sum;
    const Node* source = each->producer();
    if (source == nullptr || StaysOffEdge(*source) || HidesLastBits(*source)) continue;
    for (const Value* operand : SourcesOf(*source)) open.emplace_back(operand, has_passed_sum || MayCancel(*source));
  }
}

}  // namespace whittle
