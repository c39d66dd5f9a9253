#include "core/interface/cut.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "core/base/text.h"

namespace whittle {
namespace {

using Names = std::map<std::string, const Value*>;

Names NamesIn(const Graph& graph) {
  Names names;
  const auto add = [&](const Value* value) {
    if (value != nullptr) names.emplace(value->name(), value);
  };
  std::ranges::for_each(graph.inputs(), add);
  std::ranges::for_each(graph.initializers(), add);
  for (const Node& node : graph.nodes()) std::ranges::for_each(node.outputs(), add);
  return names;
}

std::unexpected<Error> Unknown(std::string_view kind, const std::string& name,
                               const std::vector<std::string_view>& known) {
  return Fail(Reason::kOptionInvalid, fmt::format("the main graph has no {} named {}; the nearest is {}", kind,
                                                  Quoted(name), Quoted(Nearest(name, known))));
}

class Cutter {
 public:
  Cutter(Model& model, const Model& analysed)
      : model_(model), graph_(model.graph()), values_(NamesIn(graph_)), analysed_(NamesIn(analysed.graph())) {}

  Result<> Run(const Options& options) {
    std::vector<const Value*> optional_inputs;
    for (const Value* input : graph_.inputs()) {
      if (input->is_needed() && !std::ranges::contains(options.inputs, input->name())) optional_inputs.push_back(input);
    }
    WHITTLE_TRY(ChooseOutputs(options));
    for (const std::string& name : options.inputs) WHITTLE_TRY(MakeInput(name));
    for (const Node* node : std::views::reverse(NodesUnder(graph_, Sealed::kSkip))) {
      if (node->graph() == &graph_ && !node->is_needed()) model_.Erase(*node);
    }
    for (const Value* initializer : graph_.initializers()) {
      if (!initializer->is_needed()) model_.Erase(*initializer);
    }
    for (const Value* input : optional_inputs) {
      if (!input->is_needed()) model_.Erase(*input);
    }
    return {};
  }

 private:
  Result<const Value*> Find(const std::string& name) const {
    if (values_.contains(name)) return values_.at(name);
    return Unknown("value", name, {std::from_range, std::views::keys(values_)});
  }

  // A size keeps its number or its name. One that is computed from others becomes free.
  Result<Type> TypeOf(const std::string& name) {
    const Type& type = analysed_.at(name)->type();
    if (!type.is_complete()) {
      return Fail(
          Reason::kOptionInvalid,
          "the type of " + Quoted(name) +
              " is not known, so the model cannot end there; cut at another value, or declare it in value_info");
    }
    if (type.shape() == nullptr) return type.WithoutShapes();
    Shape shape = *type.shape();
    for (Dim& dim : shape) {
      if (!dim.number()) dim = dim.declared_name().empty() ? Dim() : model_.symbols().Named(dim.declared_name());
    }
    return type.WithShape(std::move(shape));
  }

  Result<> ChooseOutputs(const Options& options) {
    const std::vector<std::string_view> old_names(std::from_range, std::views::transform(graph_.ports(), &Port::name));
    std::vector<std::string> names =
        options.outputs.empty() ? std::vector<std::string>(old_names.begin(), old_names.end()) : options.outputs;
    for (const std::string& pattern : options.unused_outputs) {
      // A name such as "y[0]" means that output alone, if there is one.
      const bool is_name = std::ranges::contains(names, pattern) || std::ranges::contains(old_names, pattern);
      const auto is_meant = [&](const std::string& name) {
        return is_name ? name == pattern : MatchesPattern(pattern, name);
      };
      if (std::erase_if(names, is_meant) == 0) WHITTLE_TRY(CheckMatchesOutput(graph_, pattern));
    }
    std::vector<Port> ports;
    std::vector<const Value*> values;
    for (const std::string& name : names) {
      if (std::ranges::contains(ports, name, &Port::name)) continue;
      values.push_back(WHITTLE_TRY(Find(name)));
      const auto old = std::ranges::find(graph_.ports(), name, &Port::name);
      ports.push_back(
          old != graph_.ports().end() ? *old : Port{.name = name, .declaration = {.type = WHITTLE_TRY(TypeOf(name))}});
    }
    if (ports.empty()) return Fail(Reason::kOptionInvalid, "no output would be left; keep at least one");
    model_.SetOutputs(graph_, std::move(ports), values);
    return {};
  }

  Result<> MakeInput(const std::string& name) {
    const Value& old_value = *WHITTLE_TRY(Find(name));
    if (old_value.role() == Value::Role::kInput) return {};
    const Type declared = WHITTLE_TRY(TypeOf(name));
    std::optional<Shape> shape;
    if (declared.shape() != nullptr) {
      shape = *declared.shape();
      for (Dim& dim : *shape) dim = dim.is_unknown() ? model_.symbols().Fresh() : dim;
    }
    const Value& input = model_.AddInput(graph_, name, shape ? declared.WithShape(shape) : declared);
    model_.Declare(input, {.type = declared});
    model_.ReplaceUses(old_value, input);
    // Its node may stay for the sake of another output.
    model_.Rename(old_value, name + "_uncut");
    values_[name] = &input;
    return {};
  }

  Model& model_;
  const Graph& graph_;
  Names values_;
  Names analysed_;
};

}  // namespace

Result<> CheckMatchesOutput(const Graph& graph, const std::string& pattern) {
  if (std::ranges::any_of(graph.ports(), [&](const Port& port) { return MatchesPattern(pattern, port.name); }))
    return {};
  return Unknown("output", pattern, {std::from_range, std::views::transform(graph.ports(), &Port::name)});
}

Result<> Cut(Model& model, const Model& analysed, const Options& options) {
  return Cutter(model, analysed).Run(options);
}

}  // namespace whittle
