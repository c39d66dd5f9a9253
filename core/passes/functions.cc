// Puts the bodies of local functions in the place of their calls, where every other pass can work on them.

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "core/ops/cloner.h"
#include "core/ops/op_def.h"
#include "core/rewrite/pass.h"

namespace whittle {
namespace {

constexpr std::string_view kInline = "inline-function";
constexpr std::string_view kRemove = "remove-unused-functions";

// The IR holds only the plain kinds of default.
bool HasUnreadDefault(const Node& call) {
  return std::ranges::any_of(call.operation().callee->defaults, [&](const Attribute& fallback) {
    return std::holds_alternative<std::monostate>(fallback.value) && call.FindAttribute(fallback.name) == nullptr;
  });
}

bool ReturnsMissingInput(const Node& call, const Graph& body) {
  for (size_t slot = 0; slot < body.inputs().size(); ++slot) {
    if (call.input(slot) == nullptr && body.inputs()[slot]->is_returned()) return true;
  }
  return false;
}

// Names grow with each level of calls, so only the end of a long one is kept.
std::string PrefixFor(const Node& call) {
  constexpr size_t kMaxLength = 64;
  const std::string& name = call.operation().name.empty() ? call.op_type() : call.operation().name;
  const bool is_ascii = std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; });
  return (name.size() <= kMaxLength ? name : is_ascii ? name.substr(name.size() - kMaxLength) : "call") + "/";
}

// Protobuf cannot read a model whose graphs nest much deeper.
constexpr int kMaxNesting = 24;

int DepthOf(const Graph& graph) { return graph.owner() == nullptr ? 0 : 1 + DepthOf(*graph.owner()->graph()); }

class Inliner {
 public:
  Inliner(PassContext& context, const Rule& rule) : context_(context), model_(context.model), rule_(rule) {}

  Result<> Run() {
    // The growth limit bounds the result, and this the work: calls that only call can multiply without growing it.
    constexpr int64_t kMaxCalls = 1 << 20;
    Enqueue(NodesUnder(model_.graph(), Sealed::kSkip));
    for (; !calls_.empty() && context_.counters().total_applied() < kMaxCalls; calls_.pop_front()) {
      const Node& call = *calls_.front();
      if (call.graph() == nullptr) continue;
      if (const MaybeRefusal refusal = FindRefusal(call)) {
        context_.Decline(rule_, call, *refusal);
      } else {
        WHITTLE_TRY(context_.Edit(rule_, call, [&](Model& model) { Enqueue(Inline(model, call)); }));
      }
    }
    return {};
  }

 private:
  bool MeansTheSameInModel(const Node& node) const {
    const Operation& operation = node.operation();
    const int64_t opset = model_.header().OpsetOf(operation.domain);
    if (opset == 0 || opset == operation.opset || operation.callee != nullptr) return true;
    const ops::Schemas& schemas = context_.inference.schemas();
    const int64_t since = schemas.SinceVersion(operation.domain, operation.op_type, opset);
    return since != 0 && since == schemas.SinceVersion(operation.domain, operation.op_type, operation.opset);
  }

  // Their signatures follow the opset, so a new one needs them made anew.
  bool KeepsShaderFunctions() const {
    const Options& options = context_.options;
    return options.target == Target::kShader && options.opset.value_or(0) <= model_.header().OpsetOf("");
  }

  void Enqueue(const std::vector<const Node*>& nodes) {
    for (const Node* node : nodes) {
      if (node->operation().callee != nullptr) ++calls_left_[calls_.emplace_back(node)->operation().callee];
    }
  }

  MaybeRefusal FindRefusal(const Node& call) const {
    const Function& function = *call.operation().callee;
    const Graph& body = *function.body;
    if (function.domain.empty() || function.domain.starts_with("ai.onnx") || function.domain == ops::kMicrosoftDomain ||
        (function.domain == ops::kShaderDomain && KeepsShaderFunctions()))
      return "runtimes may have a kernel of their own for it";
    if (call.input_count() > body.inputs().size() || call.outputs().size() > body.ports().size() ||
        ReturnsMissingInput(call, body))
      return "the call does not fit the function";
    if (!call.bodies().empty() || HasUnreadDefault(call) || !CanBeCloned(body))
      return "it has an attribute or a body that is not understood";
    const auto is_too_deep = [&](const Graph* graph) { return DepthOf(*call.graph()) + DepthOf(*graph) > kMaxNesting; };
    if (std::ranges::any_of(GraphsUnder(body, Sealed::kInclude), is_too_deep)) return "graphs would nest too deeply";
    if (!std::ranges::all_of(NodesUnder(body, Sealed::kInclude),
                             [&](const Node* node) { return MeansTheSameInModel(*node); }))
      return Refusal("the function imports other opsets than the model", Remedy::kOpset);
    if (call.has_pinned_output()) return kPinned;
    const int64_t growth = EstimateCopyBytes(model_, body, PrefixFor(call).size()) - BytesFreedByInlining(function);
    return context_.budget.Fits(growth) ? MaybeRefusal() : kOverGrowthLimit;
  }

  // The last copy takes the room of the function, which goes once all its calls have.
  int64_t BytesFreedByInlining(const Function& function) const {
    const bool is_last = calls_left_.at(&function) == 1 && !freed_.contains(&function);
    return is_last ? EstimateCopyBytes(model_, *function.body, 0) : 0;
  }

  std::vector<const Node*> Inline(Model& model, const Node& call) {
    const Function& function = *call.operation().callee;
    context_.budget.Reserve(-BytesFreedByInlining(function));
    if (--calls_left_[&function] == 0) freed_.insert(&function);
    Cloner cloner(model, PrefixFor(call), &call);
    const size_t first_new_value = model.value_id_limit();
    std::vector<const Value*> results = cloner.Clone(*function.body, call.inputs(), call);
    for (size_t slot = 0; slot < call.outputs().size(); ++slot) {
      const Value* output = call.output(slot);
      if (output == nullptr) continue;
      if (results[slot]->id() >= first_new_value) model.Rename(*results[slot], output->name());
      if (results[slot]->id() >= first_new_value) model.Declare(*results[slot], output->declaration());
      model.ReplaceUses(*output, *results[slot]);
    }
    results.append_range(model.Erase(call));
    results.append_range(cloner.new_values());
    context_.EraseDead(model, std::move(results));
    return cloner.new_nodes();
  }

  PassContext& context_;
  const Model& model_;
  const Rule& rule_;
  std::deque<const Node*> calls_;
  std::unordered_map<const Function*, int64_t> calls_left_;
  std::unordered_set<const Function*> freed_;
};

// With them go the imports of their domains, unless a node or another function has one.
Result<> RemoveUnused(PassContext& context, const Rule& rule) {
  const Model& model = context.model;
  std::unordered_set<const Function*> used;
  std::unordered_set<std::string> used_domains = {""};
  for (std::vector unseen = {&model.graph()}; !unseen.empty();) {
    const std::vector<const Node*> nodes = NodesUnder(*unseen.back(), Sealed::kInclude);
    unseen.pop_back();
    for (const Node* node : nodes) {
      const Function* callee = node->operation().callee;
      used_domains.insert(node->operation().domain);
      if (callee != nullptr && used.insert(callee).second) unseen.push_back(callee->body);
    }
  }
  const size_t unused = model.functions().size() - used.size();
  if (unused == 0 || model.header().has_training_graphs) return {};
  std::unordered_set<std::string> emptied;
  for (const Function& function : model.functions()) {
    if (!used_domains.contains(function.domain)) emptied.insert(function.domain);
  }
  return context.EditMany(rule, model.graph().return_node(), [&](Model& edited) {
    std::erase_if(edited.header().opsets, [&](const OpsetImport& opset) { return emptied.contains(opset.domain); });
    edited.EraseFunctions([&](const Function& function) { return !used.contains(&function); });
    return static_cast<int64_t>(unused);
  });
}

Result<> InlineFunctions(PassContext& context, std::span<const Rule* const> rules) {
  if (context.model.functions().empty()) return {};
  // A conversion cannot reach into a function, and changes the model's size by far more than its copies do.
  const bool converts = context.options.precision != Precision::kSame;
  const int64_t before = context.model.estimated_bytes();
  // They may take half of what float16 saves.
  if (converts) context.budget.Reserve(-before / 4);
  if (const Rule* rule = RuleNamed(rules, kInline)) WHITTLE_TRY(Inliner(context, *rule).Run());
  context.budget.Release();
  const int64_t growth = std::max<int64_t>(context.model.estimated_bytes() - before, 0);
  if (converts) context.budget.Exempt(growth, growth);
  if (const Rule* rule = RuleNamed(rules, kRemove)) WHITTLE_TRY(RemoveUnused(context, *rule));
  return {};
}

}  // namespace

Pass FunctionsPass() {
  return {.name = "functions",
          .description = "Opens local functions to the other passes",
          .phase = Phase::kPrepare,
          .rules = {{kInline, "A call of a local function becomes a copy of its body", Exactness::kBitExact},
                    {kRemove, "A local function that nothing calls goes", Exactness::kBitExact}},
          .run = InlineFunctions};
}

}  // namespace whittle
