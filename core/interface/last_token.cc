#include "core/interface/last_token.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/ops/op_def.h"

namespace whittle {
namespace {

constexpr std::string_view kLogits = "logits";
constexpr int64_t kTokenAxis = 1;

const Value& InsertSlice(Model& model, const Value& x, const std::string& name, const Node& position) {
  constexpr int64_t kSliceTakesOperands = 10;
  const std::array<std::pair<const char*, int64_t>, 3> lists = {
      {{"starts", -1}, {"ends", std::numeric_limits<int64_t>::max()}, {"axes", kTokenAxis}}};
  Operation slice{.op_type = "Slice", .opset = model.header().OpsetOf("")};
  std::vector operands = {&x};
  for (const auto& [purpose, number] : lists) {
    if (slice.opset < kSliceTakesOperands) {
      slice.attributes.push_back({purpose, Ints{number}});
    } else {
      operands.push_back(&model.NewConstant(name + "_" + purpose, Tensor::OfInts(DType::kInt64, {1}, Ints{number})));
      model.Insert(*operands.back(), *position.graph());
    }
  }
  const Value& sliced = model.InsertNew(std::move(slice), operands, name, position);
  model.SetOp(*sliced.producer(), ops::Classify(*sliced.producer()));
  return sliced;
}

Declaration WithOneToken(Declaration declaration) {
  if (declaration.type.shape() == nullptr || declaration.type.shape()->size() <= kTokenAxis) return declaration;
  Shape shape = *declaration.type.shape();
  shape[kTokenAxis] = 1;
  declaration.type = declaration.type.WithShape(std::move(shape));
  return declaration;
}

// A merged decoder has an output layer in each branch.
void CutOutput(Model& model, const Graph& graph, size_t slot) {
  const Node& end = graph.return_node();
  const Value& all = *end.input(slot);
  const Node* producer = all.graph() == &graph && all.has_one_use() ? all.producer() : nullptr;
  model.DeclareOutput(graph, slot, WithOneToken(graph.ports()[slot].declaration));
  if (producer != nullptr && producer->op() == Op::kIf) {
    const size_t own_slot = std::ranges::find(producer->outputs(), &all) - producer->outputs().begin();
    const auto can_be_cut = [&](const Graph* body) { return !body->is_sealed() && own_slot < body->ports().size(); };
    if (std::ranges::all_of(producer->bodies(), can_be_cut)) {
      for (const Graph* body : producer->bodies()) CutOutput(model, *body, own_slot);
      return model.Declare(all, WithOneToken(all.declaration()));
    }
  }
  const std::string name = graph.ports()[slot].name;
  if (all.producer() != nullptr && all.name() == name) model.Rename(all, name + "_of_all_tokens");
  std::vector<const Value*> outputs = end.inputs();
  outputs[slot] = &InsertSlice(model, all, name, end);
  model.ReplaceOperation(end, end.operation(), outputs);
}

}  // namespace

Result<> KeepLastToken(Model& model) {
  const auto& ports = model.graph().ports();
  const auto port = std::ranges::find(ports, kLogits, &Port::name);
  const Shape* shape = port == ports.end() ? nullptr : port->declaration.type.shape();
  if (shape == nullptr || shape->size() != 3 || model.header().OpsetOf("") == 0) {
    return Fail(
        Reason::kOptionInvalid,
        "--last-token needs an output 'logits' that is declared as [batch, tokens, vocabulary], and the model has "
        "none; leave it out");
  }
  if (!(*shape)[kTokenAxis].Is(1)) CutOutput(model, model.graph(), port - ports.begin());
  return {};
}

}  // namespace whittle
