#include "core/rules/layers.h"

#include "core/ops/views.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/expr.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rewrite/ranges.h"
#include "core/rules/normal_forms.h"

namespace whittle::rules {

const Value& Widened(Patch& patch, const Value& constant) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): values live in the model.
  if (constant.dtype() != DType::kFloat16) return constant;
  // A float16 weight that is not stored yet can be had unrounded.
  const Node* cast = ops::ProducerIf(&constant, Op::kCast);
  const bool is_rounded_float = cast != nullptr && cast->input(0)->dtype() == DType::kFloat;
  if (is_rounded_float && patch.IsPrecomputed(constant)) return *cast->input(0);
  return EmitCast(patch, constant, DType::kFloat);
}

bool IsPerChannel(const Value& constant, int64_t channels, size_t axes_after, size_t rank) {
  const auto shape = constant.type().static_shape();
  if (!shape || shape->size() > rank) return false;
  const auto count = CountElements(*shape);
  return count == 1 || (count == channels && shape->size() > axes_after && shape->rbegin()[axes_after] == channels);
}

const Value& AsChannelVector(Patch& patch, const Value& constant, int64_t channels) {
  const int64_t count = constant.type().static_shape().and_then(CountElements).value_or(0);
  const Value& vector = EmitReshape(patch, Widened(patch, constant), {count});
  if (count == channels) return vector;
  return patch.Emit(Op::kTile, {&vector, &IntsConstant(patch, {channels})});
}

std::optional<Layer> Layer::EndingIn(const Node& last) {
  Layer layer;
  layer.node_ = &last;
  layer.bias_ = last.input(2);
  static const m::Var product, bias;
  static const m::Pattern linear = bias + m::OneUse(m::Bind(product, m::MatMul()));
  if (const m::Match at = m::Find(linear, last)) {
    layer.node_ = &at.node(product);
    layer.bias_node_ = &last;
    layer.bias_ = &at[bias];
  }
  const Node& node = *layer.node_;
  if (!IsParameter(node.input(1)) || (layer.bias_ != nullptr && !IsParameter(layer.bias_)) || !layer.FindView())
    return std::nullopt;
  const DType dtype = node.input(1)->dtype();
  const Shape* result = node.output(0)->shape();
  if ((!IsLayerType(dtype) && dtype != DType::kDouble) || dtype != node.output(0)->dtype() ||
      node.output(0)->is_constant())
    return std::nullopt;
  const size_t rank = layer.is_product() && result != nullptr ? result->size() : 1;
  const bool has_plain_bias = layer.bias_ == nullptr || (layer.bias_->dtype() == dtype &&
                                                         IsPerChannel(*layer.bias_, layer.output_channels(), 0, rank));
  return has_plain_bias ? std::optional(layer) : std::nullopt;
}

bool Layer::FindView() {
  const Ints weight = node_->input(1)->type().static_shape().value_or(Ints());
  if (weight.empty() || CountElements(weight).value_or(0) == 0) return false;
  const Shape* input = node_->input(0)->shape();
  switch (node_->op()) {
    case Op::kConv:
    case Op::kConvTranspose:
      groups_ = ops::Conv(*node_).group();
      if (weight.size() < 3 || groups_ < 1 || weight[0] % groups_ != 0) return false;
      view_ = {weight[0] / groups_, weight[1], CountElements(std::span(weight).subspan(2)).value_or(0)};
      is_output_major_ = node_->op() == Op::kConv;
      axes_after_channels_ = weight.size() - 2;
      return true;
    case Op::kGemm:
    case Op::kMatMul:
      view_ = {weight.front(), weight.back(), 1};
      is_output_major_ = ops::Gemm(*node_).transposes_b();
      return weight.size() == 2;
    case Op::kBatchNormalization:
    case Op::kInstanceNormalization:
      view_ = {weight[0], 1, 1};
      axes_after_channels_ = input == nullptr || input->size() < 2 ? 0 : input->size() - 2;
      return weight.size() == 1 && input != nullptr && input->size() >= 2 &&
             !ops::BatchNormalization(*node_).is_training();
    case Op::kLayerNormalization:
    case Op::kRMSNormalization:
      view_ = {weight[0], 1, 1};
      return weight.size() == 1 && input != nullptr && !input->empty() && input->back().Is(weight[0]) &&
             ops::AxisOf(*node_, input->size()) == input->size() - 1;
    default:
      return false;
  }
}

bool Layer::has_constant_parameters() const {
  return node_->input(1)->is_constant() && (bias_ == nullptr || bias_->is_constant());
}

bool Layer::takes_output_shift() const {
  return node_->op() == Op::kMatMul ? bias_node_ != nullptr : node_->op() != Op::kRMSNormalization;
}

bool Layer::takes_input_shift() const {
  return is_product() ? takes_output_shift() : node_->op() == Op::kConv && !ops::Conv(*node_).has_padding();
}

const Value& Layer::WeightView(Patch& patch) const {
  return EmitReshape(patch, Widened(patch, *node_->input(1)), {groups_, view_[0], view_[1], view_[2]});
}

const Value& Layer::AlongSide(Patch& patch, const Value& vector, bool is_output) const {
  return EmitReshape(patch, vector,
                     is_output == is_output_major_ ? Ints{groups_, view_[0], 1, 1} : Ints{groups_, 1, view_[1], 1});
}

// With a Gemm's beta in it.
const Value* Layer::WideBias(Patch& patch) const {
  const float beta = ops::Gemm(*node_).beta();
  if (bias_ == nullptr || beta == 0) return nullptr;
  const Value& bias = AsChannelVector(patch, *bias_, output_channels());
  return beta == 1 ? &bias : &Scaled(patch, bias, FloatConstant(patch, bias.dtype(), beta));
}

const Value& Layer::Scaled(Patch& patch, const Value& parameter, const Value& scale) const {
  const Value& scaled = Emit(patch, Expr(parameter) * scale);
  if (!StaysInRange(patch, parameter, scaled, dtype())) patch.Refuse(kExtreme);
  return scaled;
}

const Value& Layer::Shifted(Patch& patch, const Value* bias, const Value& shift) const {
  const bool is_safe = bias == nullptr ? IsModerateShift(MagnitudeOf(patch, shift), dtype())
                                       : CanMergeShifts(patch, *bias, shift, dtype());
  if (!is_safe) patch.Refuse(kExtreme);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): values live in the model.
  return bias == nullptr ? shift : Emit(patch, Expr(*bias) + shift);
}

const Value& Layer::Then(Patch& patch, const ChannelMap& map) const {
  const Value* weight = nullptr;
  const Value* bias = WideBias(patch);
  if (map.scale != nullptr) {
    weight = &Scaled(patch, WeightView(patch), AlongSide(patch, *map.scale, true));
    if (bias != nullptr) bias = &Scaled(patch, *bias, *map.scale);
    // The product may cancel a large bias, and their scaled forms overflow or lose the difference.
    if (bias != nullptr && !IsModerateShift(MagnitudeOf(patch, *bias), dtype())) patch.Refuse(kExtreme);
  }
  return Rebuild(patch, *node_->input(0), weight, map.shift == nullptr ? bias : &Shifted(patch, bias, *map.shift));
}

const Value& Layer::After(Patch& patch, const ChannelMap& map, const Value& x) const {
  const Value& view = WeightView(patch);
  const Value* bias = nullptr;
  if (map.shift != nullptr) {
    const Value& terms = Emit(patch, Expr(view) * AlongSide(patch, *map.shift, false));
    const Value& sums = EmitReduce(patch, Op::kReduceSum, terms, {is_output_major_ ? 2 : 1, 3});
    const Value& gain = EmitReshape(patch, sums, {output_channels()});
    // Large terms that cancel in the sum would still cost the product its digits.
    if (!IsModerateShift(MagnitudeOf(patch, terms), dtype())) patch.Refuse(kExtreme);
    const Value& largest = FloatConstant(patch, map.shift->dtype(), MagnitudeOf(patch, *map.shift));
    if (LosesTerm(patch, largest, *map.shift, dtype())) patch.Refuse(kExtreme);
    const Value& shift = Emit(patch, Expr(gain) * ops::Gemm(*node_).alpha());
    // The bias is added last, and may be the guard.
    const Value* own = WideBias(patch);
    bias = own == nullptr ? &Shifted(patch, nullptr, shift) : &Shifted(patch, &shift, *own);
  }
  return Rebuild(patch, x, map.scale == nullptr ? nullptr : &Scaled(patch, view, AlongSide(patch, *map.scale, false)),
                 bias);
}

// A null parameter stays as it is.
const Value& Layer::Rebuild(Patch& patch, const Value& x, const Value* weight, const Value* bias) const {
  const Value& old_weight = *node_->input(1);
  const auto stored = [&](const Value& wide, const Value* old) {
    return &patch.Precompute(EmitCast(patch, wide, old_weight.dtype()), old);
  };
  NodeBuilder builder(patch, *node_);
  builder.SetInput(0, &x);
  if (weight != nullptr)
    builder.SetInput(
        1, stored(EmitReshape(patch, *weight, old_weight.type().static_shape().value_or(Ints())), &old_weight));
  if (bias != nullptr) bias = stored(*bias, bias_);
  if (bias_node_ == nullptr) return (bias == nullptr ? builder : builder.SetInput(2, bias).Unset("beta")).Emit();
  const size_t bias_slot = bias_node_->input(0) == bias_ ? 0 : 1;
  const Value& product = builder.Emit();
  return NodeBuilder(patch, *bias_node_)
      .SetInput(1 - bias_slot, &product)
      .SetInput(bias_slot, bias == nullptr ? bias_ : bias)
      .Emit();
}

}  // namespace whittle::rules
