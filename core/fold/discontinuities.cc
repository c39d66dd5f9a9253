#include "core/fold/discontinuities.h"

#include <algorithm>

#include "core/ops/op_def.h"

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

std::vector<const Value*> ThresholdOperands(const Node& node) {
  const bool casts = node.op() == kCast || node.op() == kCastLike;
  if (casts) return MayHoldFloats(node.output(0)) ? std::vector<const Value*>() : std::vector{node.input(0)};
  // A size is the floor of a product with the scale.
  if (node.op_type() == "Resize" || node.op_type() == "Upsample") return {node.input(1), node.input(2)};
  return ops::NameHasTrait(node, ops::Trait::kOrdersValues) ? node.inputs() : std::vector<const Value*>();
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
    if (!MayHoldFloats(value) || std::exchange(ahead_[value->id()].*kind, true)) continue;
    const bool is_body_input = value->role() == Value::Role::kInput && value->graph() != nullptr;
    const Node* source = is_body_input ? value->graph()->owner() : value->producer();
    if (source == nullptr || source->op() == kShape || source->op() == kSize) continue;
    // No model can count on exactly what goes into a node on whose last bits runtimes differ.
    if (kind == &DiscontinuitiesAhead::has_quantizer || !ops::HasTrait(source->op(), ops::Trait::kInexact))
      values.append_range(SourcesOf(*source));
  }
}

}  // namespace whittle
