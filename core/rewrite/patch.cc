#include "core/rewrite/patch.h"

#include "core/ops/op_def.h"
#include "core/rewrite/workspace.h"

namespace whittle {

const Value& Patch::Constant(Tensor tensor) {
  return *constants_.emplace_back(&workspace_.model.NewConstant("", std::move(tensor)));
}

const Value& Patch::Emit(Op op, const std::vector<const Value*>& inputs, std::vector<Attribute> attributes) {
  Model& model = workspace_.model;
  const Node& node = model.NewNode({.op_type = std::string(ops::DefOf(op).name),
                                    .opset = model.header().OpsetOf(""),
                                    .attributes = std::move(attributes)});
  model.SetInputs(node, inputs);
  const Value& output = *model.AddOutput(node, "");
  nodes_.push_back(&node);
  if (ops::Classify(node) != op) {
    refusal_ = "the model's opset lacks an operator that the rewrite needs";
    return output;
  }
  model.SetOp(node, op);
  if (const auto refreshed = workspace_.analyzer.Refresh(node); !refreshed)
    status_ = std::unexpected(refreshed.error());
  return output;
}

Outcome Patch::Replace(std::vector<const Value*> replacements) {
  replacements_ = std::move(replacements);
  replacements_.resize(root_.outputs().size());
  return refusal_.empty() ? Outcome{.kind = Outcome::Kind::kRewritten} : Decline(refusal_);
}

Outcome Patch::Inline(const Graph& body) {
  WHITTLE_CHECK(body.owner() == &root_);
  inlined_ = &body;
  return Replace(body.return_node().inputs());
}

std::string_view Patch::WhyNotFolded() const { return workspace_.folder.RefusalOf(root_); }

}  // namespace whittle
