#include "core/ir/verify.h"

#include <fmt/format.h>

#include "core/base/text.h"

namespace whittle {
namespace {

std::unexpected<Error> Broken(std::string_view subject, std::string_view fault) {
  return Fail(Reason::kInvariantBroken, fmt::format("{} {}", subject, fault));
}

class Verifier {
 public:
  explicit Verifier(const Model& model) : is_visible_(model.value_id_limit()), reads_(model.value_id_limit()) {}

  Result<> Check(const Graph& graph) {
    std::vector<const Value*> defined = graph.initializers();
    defined.append_range(graph.inputs());
    for (const Value* value : defined) WHITTLE_TRY(Define(*value, graph, nullptr));
    for (const Node& node : graph.nodes()) {
      WHITTLE_TRY(Check(node, graph));
      for (const Value* output : node.outputs()) {
        if (output == nullptr) continue;
        WHITTLE_TRY(Define(*output, graph, &node));
        defined.push_back(output);
      }
    }
    WHITTLE_TRY(Check(graph.return_node(), graph));
    for (const Value* value : defined) {
      is_visible_[value->id()] = false;
      WHITTLE_TRY(CheckUses(*value));
    }
    return {};
  }

 private:
  Result<> Define(const Value& value, const Graph& graph, const Node* producer) {
    if (is_visible_[value.id()]) return Broken(Quoted(value.name()), "is defined twice");
    if (value.graph() != &graph || value.producer() != producer) {
      return Broken(Quoted(value.name()), "does not know where it is defined");
    }
    if (value.contents() != nullptr && value.type() != Type::Of(*value.contents())) {
      return Broken(Quoted(value.name()), "has contents of another type");
    }
    is_visible_[value.id()] = true;
    return {};
  }

  Result<> Check(const Node& node, const Graph& graph) {
    if (node.graph() != &graph) return Broken(Describe(node), "does not know its graph");
    for (const Value* input : node.inputs()) {
      if (input == nullptr) continue;
      if (!is_visible_[input->id()]) return Broken(Describe(node), "reads " + Quoted(input->name()) + " out of scope");
      ++reads_[input->id()];
    }
    for (const Graph* body : node.bodies()) {
      if (body->owner() != &node) return Broken(Describe(node), "has a body with another owner");
      WHITTLE_TRY(Check(*body));
    }
    return {};
  }

  Result<> CheckUses(const Value& value) const {
    size_t listed = 0;
    for (const Use& use : value.uses()) {
      if (use.user().input(use.slot()) != &value) return Broken(Quoted(value.name()), "lists a use of another value");
      ++listed;
    }
    if (listed != value.use_count() || listed != reads_[value.id()]) {
      return Broken(Quoted(value.name()), "does not list exactly its uses");
    }
    return {};
  }

  std::vector<bool> is_visible_;
  std::vector<size_t> reads_;
};

}  // namespace

Result<> Verify(const Model& model) {
  Verifier verifier(model);
  for (const Function& function : model.functions()) WHITTLE_TRY(verifier.Check(*function.body));
  return verifier.Check(model.graph());
}

}  // namespace whittle
