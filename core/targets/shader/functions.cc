#include "core/targets/shader/functions.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "core/ops/op_def.h"

namespace whittle {
namespace {

using Names = std::vector<std::string_view>;

// The attributes that an operator has at an opset at which its lifted operands are inputs.
Names AttributesOf(Op op, int64_t opset) {
  switch (op) {
    case Op::kClip:
      return {};
    case Op::kPad:
      return {"mode"};
    case Op::kSplit:
      return {"axis"};
    case Op::kReshape:
      return opset >= 14 ? Names{"allowzero"} : Names();
    case Op::kResize: {
      Names names = {"coordinate_transformation_mode",
                     "cubic_coeff_a",
                     "exclude_outside",
                     "extrapolation_value",
                     "mode",
                     "nearest_mode"};
      if (opset >= 18) names.append_range(Names{"antialias", "axes", "keep_aspect_ratio_policy"});
      return names;
    }
    default:
      if (ops::DefOf(op).axes == ops::Axes::kReduce) return {"keepdims", "noop_with_empty_axes"};
      return {std::from_range, std::views::transform(ops::DefOf(op).attributes, &ops::AttributeDef::name)};
  }
}

const Function* FindFunction(const Model& model, const std::string& name) {
  const auto found = std::ranges::find_if(model.functions(), [&](const Function& function) {
    return function.domain == ops::kShaderDomain && function.name == name;
  });
  return found == model.functions().end() ? nullptr : &*found;
}

// Writes the body of one function.
class Writer {
 public:
  Writer(Model& model, const std::string& name)
      : model_(model), opset_(model.header().OpsetOf("")), function_(model.NewFunction()) {
    constexpr int64_t kIrWithFunctions = 8;
    function_ = {.domain = std::string(ops::kShaderDomain),
                 .name = name,
                 .body = &model.NewGraph(true, ""),
                 .opsets = {{"", opset_}}};
    model.header().Import(function_.domain, 1);
    model.header().ir_version = std::max(model.header().ir_version, kIrWithFunctions);
  }

  int64_t opset() const { return opset_; }
  const Value* Input(const char* name) { return &model_.AddInput(*function_.body, name, {}); }

  const Value* Add(std::string_view op_type, const std::vector<const Value*>& inputs,
                   std::vector<Attribute> attributes) {
    return AddNode(op_type, inputs, std::move(attributes), 1).output(0);
  }

  // With each of the operator's attributes taken from the call.
  const Node& Forward(Op op, const std::vector<const Value*>& inputs, size_t outputs = 1) {
    std::vector<Attribute> attributes;
    for (const std::string_view name : AttributesOf(op, opset_)) {
      // A reference must state the kind of attribute that it stands for.
      attributes.push_back({.name = std::string(name),
                            .value = ops::DefOf(op).attributes.Find(name)->Blank(),
                            .reference = function_.attribute_names.emplace_back(name)});
    }
    return AddNode(ops::DefOf(op).name, inputs, std::move(attributes), outputs);
  }

  const Value* ConstantFrom(const Attribute& attribute) {
    if (attribute.name.empty()) return Add("Constant", {}, {{"value", attribute.value}});
    const char* form = std::holds_alternative<Tensor>(attribute.value)  ? "value"
                       : std::holds_alternative<Ints>(attribute.value)  ? "value_ints"
                       : std::holds_alternative<float>(attribute.value) ? "value_float"
                                                                        : "value_floats";
    Attribute reference{
        .name = form, .value = attribute.value, .reference = function_.attribute_names.emplace_back(attribute.name)};
    std::visit(
        []<class T>(T& value) {
          if constexpr (std::ranges::range<T>) value.clear();
        },
        reference.value);
    return Add("Constant", {}, {reference});
  }

  const Function& Finish(std::span<const Value* const> outputs) {
    std::vector<Port> ports;
    for (const Value* output : outputs) ports.push_back({.name = output->name()});
    model_.SetOutputs(*function_.body, std::move(ports), outputs);
    return function_;
  }

 private:
  const Node& AddNode(std::string_view op_type, const std::vector<const Value*>& inputs,
                      std::vector<Attribute> attributes, size_t outputs) {
    const Node& node =
        model_.NewNode({.op_type = std::string(op_type), .opset = opset_, .attributes = std::move(attributes)});
    model_.SetInputs(node, inputs);
    for (size_t slot = 0; slot < outputs; ++slot) model_.AddOutput(node, fmt::format("v{}", values_++));
    model_.InsertBefore(node, function_.body->return_node());
    return node;
  }

  Model& model_;
  int64_t opset_;
  Function& function_;
  int values_ = 0;
};

const Value* WithoutPadding(Writer& writer, const Value* weight) {
  constexpr int64_t kSliceInputs = 10;
  if (writer.opset() < kSliceInputs)
    return writer.Add("Slice", {weight}, {{"starts", Ints{0}}, {"ends", Ints{3}}, {"axes", Ints{3}}});
  const auto list = [&](int64_t number) {
    return writer.ConstantFrom({.value = Tensor::OfInts(DType::kInt64, {1}, {&number, 1})});
  };
  const Value* zero = list(0);
  const Value* three = list(3);
  return writer.Add("Slice", {weight, zero, three, three}, {});
}

}  // namespace

const Function& ConvolutionFunction(Model& model, Op activation, bool is_padded) {
  const std::string name = fmt::format("Conv{}{}", is_padded ? "3x3" : "", ops::DefOf(activation).name);
  if (const Function* known = FindFunction(model, name)) return *known;
  Writer writer(model, name);
  std::vector inputs = {writer.Input("X"), writer.Input("W"), writer.Input("B")};
  if (is_padded) inputs[1] = WithoutPadding(writer, inputs[1]);
  const Node* last = &writer.Forward(Op::kConv, inputs);
  if (activation != Op::kOpaque) last = &writer.Forward(activation, {last->output(0)});
  return writer.Finish(last->outputs());
}

const Function& FunctionWithAttributes(Model& model, const std::string& name, Op op,
                                       const std::vector<LiftedOperand>& operands, size_t outputs) {
  if (const Function* known = FindFunction(model, name)) return *known;
  Writer writer(model, name);
  std::vector inputs = {writer.Input("X")};
  for (const auto& [slot, attribute] : operands) {
    inputs.resize(std::max(inputs.size(), slot + 1));
    inputs[slot] = writer.ConstantFrom(attribute);
    // ONNX Runtime 1.24 loses the rank of a constant list in a function, and then refuses a Pad that reads it.
    if (op == Op::kPad && slot == 1) inputs[slot] = writer.Add("Identity", {inputs[slot]}, {});
  }
  return writer.Finish(writer.Forward(op, inputs, outputs).outputs());
}

}  // namespace whittle
