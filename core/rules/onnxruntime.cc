// Fused operators of ONNX Runtime's own domain. Its CPU kernels for them take float only.

#include "core/ops/op_def.h"
#include "core/rewrite/patch.h"
#include "core/rules/gates.h"
#include "core/rules/matching.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

constexpr std::string_view kFloatOnly = "ONNX Runtime has the fused operator for float only";

Outcome ReplaceBy(Patch& patch, Operation operation, std::string op_type, const std::vector<const Value*>& inputs) {
  if (inputs.front()->dtype() != DType::kFloat) return Decline(kFloatOnly);
  operation.op_type = std::move(op_type);
  operation.domain = ops::kMicrosoftDomain;
  patch.MarkAsOrtFusion();
  return patch.Replace(patch.EmitVendor(std::move(operation), inputs));
}

bool IsDequantized(const Value* value) { return ops::ProducerIf(value, Op::kDequantizeLinear) != nullptr; }

// Relu(Conv(x)) => FusedConv(x). With any other activation the CUDA provider refuses the model.
Outcome FuseConv(const Node& root, Patch& patch) {
  const Node* conv = SoleProducerIf(root.input(0), Op::kConv);
  if (conv == nullptr) return NoMatch();
  if (IsDequantized(conv->input(1))) return Decline("the runtime makes an integer Conv of it");
  Operation fused = conv->operation();
  fused.attributes.push_back({.name = "activation", .value = root.op_type()});
  return ReplaceBy(patch, std::move(fused), "FusedConv", conv->inputs());
}

// x * gate(x) => Gelu, FastGelu or QuickGelu, where the opset has no standard operator for it
Outcome FuseGate(const Node& root, Patch& patch) {
  const auto gated = GatedAt(root);
  if (!gated || (gated->op != Op::kGelu && gated->op != Op::kSwish)) return NoMatch();
  if (gated->op == Op::kSwish)
    return ReplaceBy(patch, {.attributes = {{"alpha", gated->alpha}}}, "QuickGelu", {gated->x});
  if (gated->is_approximate && (gated->x->shape() == nullptr || gated->x->shape()->empty()))
    return Decline("FastGelu takes no scalar");
  return ReplaceBy(patch, {}, gated->is_approximate ? "FastGelu" : "Gelu", {gated->x});
}

}  // namespace

std::vector<Rule> OnnxRuntime() {
  using enum Op;
  return {
      {.name = "fuse-onnxruntime-conv",
       .description = "A Conv and the Relu after it become FusedConv",
       .roots = {kRelu},
       .numerics = Numerics::kRounding,
       .apply = FuseConv},
      {.name = "fuse-onnxruntime-gate",
       .description = "A spelt-out Gelu or Swish becomes Gelu, FastGelu or QuickGelu",
       .roots = {kMul, kDiv},
       .numerics = Numerics::kRounding,
       .apply = FuseGate},
  };
}

}  // namespace whittle::rules
