#include "core/rules/fusion.h"

#include <fmt/format.h>

#include "core/ops/op_def.h"
#include "core/rules/normal_forms.h"

namespace whittle::rules {
namespace {

// A refusal's text must outlive the job, so all are made once.
Refusal NeedsOpset(Op op) {
  static const auto kTexts = [] {
    std::vector<std::string> texts;
    for (size_t each = 0; each < ops::OpCount(); ++each) {
      const ops::OpDef& def = ops::DefOf(static_cast<Op>(each));
      texts.push_back(fmt::format("{} needs opset {}", def.name, def.first_opset));
    }
    return texts;
  }();
  return {kTexts[std::to_underlying(op)].c_str(), Remedy::kOpset, ops::DefOf(op).first_opset};
}

}  // namespace

MaybeRefusal WhyNotFused(const Patch& patch, Op op, DType dtype) {
  if (!IsLayerType(dtype)) return "runtimes have the fused operator for float and float16 only";
  if (patch.options().target == Target::kPortable)
    return Refusal("--target portable adds no fused operator", Remedy::kTarget);
  if (op == Op::kSwish && patch.opset() > ops::DefOf(op).first_opset) return "ONNX Runtime runs Swish at opset 24 only";
  return patch.opset() < ops::DefOf(op).first_opset ? NeedsOpset(op) : MaybeRefusal();
}

Dim UnlessEmpty(const Dim& size) {
  if (size.terms().empty()) return size;
  Dim sum = size.constant();
  for (const Term& term : size.terms()) {
    Dim product = term.coefficient;
    for (const auto& atom : term.factors)
      product = product * (atom->kind == Atom::Kind::kUnlessZero ? UnlessEmpty(atom->a) : Dim::Of(atom));
    sum = sum + product;
  }
  return sum;
}

}  // namespace whittle::rules
