// Lowers for runtimes that are built on GPU shaders. Nodes are rewritten in place, so that their outputs keep their
// facts.

#include <unordered_map>

#include "core/ops/op_def.h"
#include "core/ops/views.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pass.h"
#include "core/targets/shader/operands.h"
#include "core/targets/targets.h"

namespace whittle {
namespace {

constexpr std::string_view kActivations = "fuse-shader-conv";
constexpr std::string_view kRows = "pad-shader-weights";
constexpr std::string_view kOperands = "lift-shader-operands";

// Whether a shader can take each 3x3 kernel of a Conv as a matrix, and four outputs at a time.
bool IsMatrixConv(const ops::Conv& conv) {
  const Ints weight = conv.weight().type().static_shape().value_or(Ints());
  const bool keeps_size =
      conv.auto_pad() == "SAME_UPPER" || (conv.auto_pad() == "NOTSET" && conv.pads(2) == Ints(4, 1));
  return conv.weight().dtype() == DType::kFloat && weight.size() == 4 && weight[0] % 4 == 0 && weight[2] == 3 &&
         weight[3] == 3 && conv.bias() != nullptr && conv.group() == 1 && conv.strides(2) == Ints{1, 1} &&
         conv.dilations(2) == Ints{1, 1} && keeps_size;
}

// Convolutions that share a weight share its padded form too.
struct PaddedWeight {
  const Value& Store(Model& model, const Value& original) {
    if (stored != nullptr) return *stored;
    stored = &model.NewConstant(original.name() + "_padded", *contents);
    model.Insert(*stored, *original.graph());
    return *stored;
  }

  const Tensor* contents = nullptr;
  const Value* stored = nullptr;
};

class Lowerer {
 public:
  Lowerer(PassContext& context, std::span<const Rule* const> rules)
      : context_(context),
        activations_rule_(RuleNamed(rules, kActivations)),
        rows_rule_(RuleNamed(rules, kRows)),
        operands_rule_(RuleNamed(rules, kOperands)) {}

  Result<> Run() {
    for (const Node* node : NodesUnder(context_.model.graph(), Sealed::kSkip)) {
      if (node->graph() == nullptr || !node->is_needed()) continue;
      if (node->op() == Op::kConv) WHITTLE_TRY(LowerConv(*node));
      if (node->graph() != nullptr && operands_rule_ != nullptr) WHITTLE_TRY(LiftOperands(*node));
    }
    return {};
  }

 private:
  const Node* ActivationOf(const Node& conv) {
    const auto is_activation = [](const Use& use) {
      return use.user().op() == Op::kRelu || use.user().op() == Op::kLeakyRelu;
    };
    if (activations_rule_ == nullptr || std::ranges::none_of(conv.output(0)->uses(), is_activation)) return nullptr;
    const Node* consumer = SoleConsumer(*conv.output(0));
    if (consumer == nullptr) context_.Decline(*activations_rule_, conv, "the Conv's result has other consumers");
    return consumer;
  }

  // Null if the weight must stay as it is.
  Result<PaddedWeight*> PaddedWeightOf(const ops::Conv& conv) {
    if (rows_rule_ == nullptr || !IsMatrixConv(conv)) return nullptr;
    PaddedWeight& padded = padded_[&conv.weight()];
    if (padded.contents == nullptr && conv.weight().contents() != nullptr) padded.contents = WHITTLE_TRY(Pad(conv));
    if (padded.contents != nullptr) return &padded;
    context_.Decline(*rows_rule_, conv.node(),
                     IsOverridable(&conv.weight()) ? kOverridable : "the weight is not constant");
    return nullptr;
  }

  // The patch serves only to evaluate the weight, and is never committed.
  Result<const Tensor*> Pad(const ops::Conv& conv) {
    Patch scratch(context_, conv.node());
    Ints column = conv.weight().contents()->shape();
    column.back() = 1;
    const Value& zeros = scratch.Emit(
        Op::kTile, {&FloatConstant(scratch, DType::kFloat, 0, {1, 1, 1, 1}), &IntsConstant(scratch, column)});
    const Value* joined = &EmitConcat(scratch, {&conv.weight(), &zeros}, 3);
    WHITTLE_TRY(context_.folder.Evaluate({&joined, 1}));
    return joined->contents();
  }

  Result<> LowerConv(const Node& conv) {
    const Node* activation = ActivationOf(conv);
    PaddedWeight* padded = WHITTLE_TRY(PaddedWeightOf(ops::Conv(conv)));
    if (activation == nullptr && padded == nullptr) return {};
    WHITTLE_TRY(context_.Edit(activation != nullptr ? *activations_rule_ : *rows_rule_, conv, [&](Model& model) {
      Operation operation = conv.operation();
      std::vector<const Value*> inputs = conv.inputs();
      if (inputs.back() == nullptr) inputs.pop_back();
      if (padded != nullptr) inputs[1] = &padded->Store(model, *inputs[1]);
      if (activation != nullptr) operation.attributes.append_range(activation->operation().attributes);
      const Function& function =
          ConvolutionFunction(model, activation == nullptr ? Op::kOpaque : activation->op(), padded != nullptr);
      Call(model, activation == nullptr ? conv : *activation, std::move(operation), function, inputs);
    }));
    // One call does the work of both rules.
    return activation != nullptr && padded != nullptr ? context_.Edit(*rows_rule_, conv, [](Model& /*model*/) {})
                                                      : Result<>();
  }

  Result<> LiftOperands(const Node& node) {
    const auto lifting = PlanLifting(node, HasPlainConstants(context_.model));
    if (!lifting) context_.Decline(*operands_rule_, node, lifting.error());
    if (!lifting || lifting->operands.empty()) return {};
    Operation operation = node.operation();
    for (const LiftedOperand& operand : lifting->operands) {
      if (!operand.attribute.name.empty()) operation.attributes.push_back(operand.attribute);
    }
    return context_.Edit(*operands_rule_, node, [&](Model& model) {
      const Function& function =
          FunctionWithAttributes(model, lifting->function_name, node.op(), lifting->operands, node.outputs().size());
      Call(model, node, std::move(operation), function, {node.input(0)});
    });
  }

  void Call(Model& model, const Node& node, Operation operation, const Function& function,
            const std::vector<const Value*>& inputs) {
    operation.op = Op::kOpaque;
    operation.op_type = function.name;
    operation.domain = function.domain;
    operation.opset = model.header().OpsetOf(function.domain);
    operation.callee = &function;
    std::vector<const Value*> released = node.inputs();
    std::erase(released, nullptr);
    model.ReplaceOperation(node, std::move(operation), inputs);
    context_.EraseDead(model, std::move(released));
  }

  PassContext& context_;
  const Rule* activations_rule_;
  const Rule* rows_rule_;
  const Rule* operands_rule_;
  std::unordered_map<const Value*, PaddedWeight> padded_;
};

Result<> Lower(PassContext& context, std::span<const Rule* const> rules) {
  WHITTLE_TRY(context.inference.RefreshAll());
  return Lowerer(context, rules).Run();
}

}  // namespace

Pass ShaderPass() {
  return {
      .name = "shader",
      .description = "Lowers for --target shader",
      .phase = Phase::kLower,
      .rules = {{kActivations, "A Conv and its Relu or LeakyRelu become ConvRelu or ConvLeakyRelu",
                 Exactness::kBitExact},
                {kRows, "Each row of three in the weight of a 3x3 Conv is padded to four", Exactness::kBitExact},
                {kOperands, "Constant operands of Clip, Pad, Split, Resize, Reshape and reductions become attributes",
                 Exactness::kBitExact}},
      .run = Lower,
      .target = Target::kShader};
}

}  // namespace whittle
