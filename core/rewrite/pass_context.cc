#include "core/rewrite/pass_context.h"

#include "core/base/cancellation.h"

namespace whittle {

PassContext::PassContext(Model& model, const Analyses& analyses, const Options& options, int64_t max_growth_bytes,
                         Observer& observer, std::stop_token stop_token)
    : model(model),
      inference(analyses.inference),
      folder(analyses.folder),
      discontinuities(analyses.discontinuities),
      options(options),
      observer(observer),
      stop_token(std::move(stop_token)),
      budget(model, max_growth_bytes),
      editable_(model) {}

Result<> PassContext::Edit(const Rule& rule, const Node& node, const std::function<void(Model&)>& edit) {
  return EditMany(rule, node, [&](Model& edited) {
    edit(edited);
    return 1;
  });
}

Result<> PassContext::EditMany(const Rule& rule, const Node& node, const std::function<int64_t(Model&)>& edit) {
  WHITTLE_TRY(CheckNotCancelled(stop_token));
  counters_.Applied(rule, edit(editable_));
  if (after_edit != nullptr) after_edit(model, rule.name);
  const bool stores_constants = rule.name == kFoldConstants || rule.name == kFoldLargeConstants;
  observer.OnRewrite(stores_constants && folder.DependsOnInterpreter(node) ? kInterpretConstants : rule.name, node);
  return {};
}

std::vector<const Node*> PassContext::EraseDead(Model& edited, std::vector<const Value*> values) {
  std::vector<const Node*> touched;
  while (!values.empty()) {
    const Value* value = values.back();
    values.pop_back();
    if (value->graph() == nullptr || value->graph()->is_sealed()) continue;
    const Node* producer = value->producer();
    if (value->is_needed()) {
      if (value->has_one_use()) touched.push_back(&(*value->uses().begin()).user());
    } else if (producer == nullptr) {
      if (value->role() != Value::Role::kInput) edited.Erase(*value);
    } else if (!producer->is_needed() && inference.IsRemovable(*producer)) {
      values.append_range(edited.Erase(*producer));
    } else {
      touched.push_back(producer);
    }
  }
  return touched;
}

}  // namespace whittle
