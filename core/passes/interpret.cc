// Hands the nodes on constants that no kernel of ours takes to the interpreter. As with the folder's own results, other
// passes then say which are stored.

#include <algorithm>

#include "core/fold/closed_nodes.h"
#include "core/fold/quantized_weights.h"
#include "core/ops/cloner.h"
#include "core/ops/forms.h"
#include "core/ops/op_def.h"
#include "core/ops/operands.h"
#include "core/ops/work.h"
#include "core/rewrite/pass.h"

namespace whittle {
namespace {

using ops::KnownCount;

bool IsCandidate(const Node& node) {
  const auto is_open_tensor = [](const Value* output) {
    return output == nullptr || (output->type().is_tensor() && output->type().is_complete() && !output->is_constant());
  };
  return node.is_needed() && node.op() != Op::kConstant && std::ranges::all_of(node.outputs(), is_open_tensor);
}

bool IsHopelessLoop(const Node& node) {
  constexpr int64_t kMaxTrips = 1 << 20;
  const Graph* body = node.op() == Op::kLoop ? ops::BodyOf(node) : nullptr;
  return body != nullptr && ops::NeverStopsEarly(node, *body) &&
         (node.input(0) == nullptr || ops::KnownInt(node.input(0)) > kMaxTrips);
}

bool GivesBfloat16(const Node& node) {
  return std::ranges::any_of(
      node.outputs(), [](const Value* output) { return output != nullptr && output->dtype() == DType::kBfloat16; });
}

bool DrawsRandomNumbers(const Node& node) {
  if (node.op_type() != "Dropout") return ops::NameHasTrait(node, ops::Trait::kRandom);
  constexpr int64_t kTestModeByDefault = 7;
  return node.opset() < kTestModeByDefault || (node.input(2) != nullptr && ops::KnownInt(node.input(2)) != 0);
}

Result<bool> HasTrustedForms(const ClosedNodes& closed, const ops::Schemas& schemas) {
  for (const Node* node : closed.AllNodes()) {
    if (!ops::IsTrusted(WHITTLE_TRY(ops::FormOf(*node, schemas)))) return false;
  }
  return true;
}

// The interpreter works at once, so it should not be asked for what can be neither stored nor folded further.
bool WouldBeWasted(const PassContext& context, const ClosedNodes& closed) {
  int64_t growth = 0;
  for (const Value* constant : closed.constants) growth -= PackedSize(constant->dtype(), KnownCount(constant));
  for (const Value* output : closed.nodes.back()->outputs()) {
    if (output == nullptr) continue;
    growth += PackedSize(output->dtype(), KnownCount(output));
    const auto is_known = [&](const Value* input) {
      return input == nullptr || input == output || input->is_constant();
    };
    const auto would_fold = [&](const Use& use) {
      return use.user().op() != Op::kReturn && std::ranges::all_of(use.user().inputs(), is_known);
    };
    if (std::ranges::any_of(output->uses(), would_fold)) return false;
  }
  return !context.budget.Fits(growth);
}

MaybeRefusal FindRefusal(const PassContext& context, const ClosedNodes& closed) {
  // Some seconds of one core.
  constexpr double kMaxWork = 0x1p36;
  const Node& last = *closed.nodes.back();
  for (const Node* node : closed.AllNodes()) {
    if (!context.inference.schemas().IsStandard(*node)) return "it is no standard operator";
    if (ops::HasTrait(node->op(), ops::Trait::kQuantizes) && KeepsWeightQuantized(*node, context.model.graph()))
      return kStaysQuantized;
    if (context.folder.HasFailed(*node)) return "a node in it cannot be evaluated";
    if (node != &last && GivesBfloat16(*node)) return "ONNX Runtime would skip its roundings to bfloat16";
    if (DrawsRandomNumbers(*node)) return "it draws random numbers";
    if (!std::ranges::all_of(node->bodies(),
                             [](const Graph* body) { return !body->is_sealed() && CanBeCloned(*body); }))
      return "its body is not understood";
    const auto is_huge = [&](const Value* output) { return KnownCount(output) > context.folder.max_elements(); };
    if (IsHopelessLoop(*node) || ops::EstimateWork(*node) > kMaxWork || std::ranges::any_of(node->outputs(), is_huge))
      return kTooCostly;
  }
  const bool has_batch_norm_or_dropout = std::ranges::any_of(closed.AllNodes(), [](const Node* node) {
    return node->op() == Op::kBatchNormalization || node->op() == Op::kDropout;
  });
  if (has_batch_norm_or_dropout && context.options.keeps_training) return kKeptForTraining;
  return WouldBeWasted(context, closed) ? kOverGrowthLimit : MaybeRefusal();
}

// The outputs of the last node, or why it stays.
Result<Interpreter::Outcome> Interpret(PassContext& context, const ClosedNodes& closed) {
  const auto refuse = [](const Refusal& refusal) { return Interpreter::Outcome(std::unexpect, refusal); };
  if (const MaybeRefusal refusal = FindRefusal(context, closed)) return refuse(*refusal);
  WHITTLE_TRY(context.folder.Evaluate(closed.constants));
  if (std::ranges::contains(closed.constants, nullptr, &Value::contents))
    return refuse("an operand's evaluation failed");
  if (!WHITTLE_TRY(HasTrustedForms(closed, context.inference.schemas())))
    return refuse("ONNX Runtime is not known to follow the standard on this form");
  return context.folder.Interpret(*closed.nodes.back(), *closed.AsModel(context.inference.schemas()),
                                  std::ssize(closed.nodes));
}

Result<> InterpretAll(PassContext& context, std::span<const Rule* const> rules) {
  const Rule& rule = *rules.front();
  for (const Node* node : NodesUnder(context.model.graph(), Sealed::kSkip)) {
    if (node->is_stale()) WHITTLE_TRY(context.inference.Refresh(*node));
    const auto closed =
        IsCandidate(*node) && context.folder.LacksKernel(*node) ? ClosedNodes::EndingIn(*node) : std::nullopt;
    if (!closed) continue;
    if (const Interpreter::Outcome outputs = WHITTLE_TRY(Interpret(context, *closed))) {
      WHITTLE_TRY(context.Edit(rule, *node, [&](Model& /*model*/) { context.folder.Adopt(*node, *outputs); }));
    } else {
      context.Decline(rule, *node, outputs.error());
    }
  }
  return {};
}

}  // namespace

Pass InterpretPass() {
  // Releases of ONNX Runtime differ in their last bits.
  return {
      .name = "interpret",
      .description = "Evaluates in ONNX Runtime what has no kernel here",
      .rules = {{kInterpretConstants, "Any other standard operator on constants is evaluated, if that form is tested",
                 Exactness::kRounding}},
      .run = InterpretAll,
      .finishes = {"fold"}};
}

}  // namespace whittle
