// Quantized graphs. Each rule leaves every other node between the QDQ pairs that runtimes fuse it with.

#include <cmath>

#include "core/ops/views.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rules/normal_forms.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// Of a node that has one float scale and one 8-bit zero point for its whole tensor.
struct QuantParams {
  bool operator==(const QuantParams& other) const = default;
  double lowest() const { return dtype == DType::kInt8 ? -128 : 0; }
  double highest() const { return lowest() + 255; }
  double Quantize(double real) const { return std::nearbyint(static_cast<float>(real) / scale) + zero_point; }

  DType dtype;
  float scale;
  double zero_point;
};

std::optional<QuantParams> QuantParamsOf(const Node& node) {
  const ops::QuantizeLinear view(node);
  const DType dtype = view.quantized().dtype();
  const auto scale = ops::FillOf(&view.scale());
  const auto zero_point = view.zero_point() == nullptr ? 0 : ops::FillOf(view.zero_point());
  if ((dtype != DType::kInt8 && dtype != DType::kUint8) || view.real().dtype() != DType::kFloat ||
      view.scale().dtype() != DType::kFloat || !scale || !zero_point || *scale < 0x1p-60 || *scale > 0x1p60 ||
      view.precision() != 0)
    return std::nullopt;
  return QuantParams{.dtype = dtype, .scale = static_cast<float>(*scale), .zero_point = *zero_point};
}

Outcome RemoveRequantization(const Node& root, Patch& patch) {
  static const m::Var q, real;
  static const m::Pattern pattern = m::QuantizeLinear(m::Bind(real, m::DequantizeLinear(q)));
  const m::Match at = m::Find(pattern, root);
  if (!at) return NoMatch();
  if (!QuantParamsOf(root) || QuantParamsOf(root) != QuantParamsOf(at.node(real)))
    return Decline("the scales or zero points may differ");
  if (!at[real].has_one_use() || !at[q].has_one_use()) return Decline("each consumer keeps a QDQ pair of its own");
  return patch.Replace(at[q]);
}

bool SaturatesAtBounds(const QuantParams& params, const Node& clamp) {
  if (clamp.op() == Op::kRelu) return params.zero_point == params.lowest();
  const std::optional<double> low = ops::Clip(clamp).min();
  const std::optional<double> high = ops::Clip(clamp).max();
  return low && high && params.Quantize(*low) <= params.lowest() && params.Quantize(*high) >= params.highest();
}

Outcome RemoveClampBeforeQuantize(const Node& root, Patch& patch) {
  static const m::Var x, clamp;
  static const m::Pattern pattern = m::QuantizeLinear(m::OneUse(m::Bind(clamp, m::AnyOf({m::Relu(x), m::Clip(x)}))));
  const m::Match at = m::Find(pattern, root);
  if (!at) return NoMatch();
  const auto params = QuantParamsOf(root);
  if (!params || !SaturatesAtBounds(*params, at.node(clamp)))
    return Decline("the quantized range may reach past the bounds");
  return patch.Replace(NodeBuilder(patch, root).SetInput(0, &at[x]).Emit());
}

}  // namespace

std::vector<Rule> Quantization() {
  using enum Exactness;
  using enum Op;
  return {
      {"remove-requantization",
       "A DequantizeLinear and a QuantizeLinear with the same scale and zero point cancel",
       {kQuantizeLinear},
       kBitExact,
       RemoveRequantization},
      {"remove-clamp-before-quantize",
       "A Relu or Clip goes if the QuantizeLinear after it saturates at its bounds",
       {kQuantizeLinear},
       kBitExact,
       RemoveClampBeforeQuantize},
  };
}

}  // namespace whittle::rules
