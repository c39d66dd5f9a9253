// Fused operators of ONNX Runtime's own domain. Its CPU kernels for them take float only.

#include "core/ops/op_def.h"
#include "core/rewrite/driver.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/patch.h"
#include "core/rewrite/pattern.h"
#include "core/rules/activation_forms.h"
#include "core/targets/targets.h"

namespace whittle {
namespace {

Outcome ReplaceBy(Patch& patch, Operation operation, const std::vector<const Value*>& inputs) {
  if (inputs.front()->dtype() != DType::kFloat) return Decline("ONNX Runtime has the fused operator for float only");
  patch.MarkAsOrtFusion();
  return patch.Replace(*patch.Emit(std::move(operation), inputs, 1).output(0));
}

// With any other activation than Relu, the CUDA provider refuses the model.
Outcome FuseConv(const Node& root, Patch& patch) {
  static const m::Var conv, weight;
  static const m::Pattern pattern = m::Relu(m::OneUse(m::Bind(conv, m::Conv(m::Any(), weight))));
  const m::Match at = m::Find(pattern, root);
  if (!at) return NoMatch();
  if (ops::ProducerIf(&at[weight], Op::kDequantizeLinear) != nullptr)
    return Decline("the runtime makes an integer Conv of it");
  Operation fused = at.node(conv).operation();
  fused.op = Op::kMsFusedConv;
  fused.attributes.push_back({.name = "activation", .value = root.op_type()});
  return ReplaceBy(patch, std::move(fused), at.node(conv).inputs());
}

// x * gate(x) => Gelu, FastGelu or QuickGelu, where the opset has no standard operator for it
Outcome FuseActivation(const Node& root, Patch& patch) {
  const auto activation = rules::ActivationAt(root);
  if (!activation || (activation->op != Op::kGelu && activation->op != Op::kSwish)) return NoMatch();
  if (activation->op == Op::kSwish)
    return ReplaceBy(patch, {.op = Op::kMsQuickGelu, .attributes = {{"alpha", activation->alpha}}}, {activation->x});
  if (activation->is_approximate && (activation->x->shape() == nullptr || activation->x->shape()->empty()))
    return Decline("FastGelu takes no scalar");
  return ReplaceBy(patch, {.op = activation->is_approximate ? Op::kMsFastGelu : Op::kMsGelu}, {activation->x});
}

}  // namespace

Pass OnnxRuntimePass() {
  using enum Exactness;
  using enum Op;
  return {
      .name = "onnxruntime",
      .description = "Lowers for --target onnxruntime",
      .phase = Phase::kLower,
      .rules =
          {
              {"fuse-onnxruntime-conv", "A Conv and the Relu after it become FusedConv", {kRelu}, kRounding, FuseConv},
              {"fuse-onnxruntime-gate",
               "A decomposed Gelu or Swish becomes Gelu, FastGelu or QuickGelu",
               {kMul, kDiv},
               kRounding,
               FuseActivation},
          },
      .run = RunRules,
      .target = Target::kOnnxRuntime};
}

}  // namespace whittle
