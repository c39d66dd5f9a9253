// Hands the nodes on constants that no kernel of ours takes to the interpreter. As with the folder's own results, other
// passes then say which are stored.

#include <algorithm>

#include "core/ops/forms.h"
#include "core/ops/operands.h"
#include "core/ops/work.h"
#include "core/passes/cloner.h"
#include "core/passes/closed_nodes.h"
#include "core/passes/pass.h"

namespace whittle {
namespace {

using ops::KnownCount;

bool IsCandidate(const Node& node) {
  const auto is_open_tensor = [](const Value* output) {
    return output == nullptr || (output->type().is_tensor() && output->type().is_complete() && !output->is_constant());
  };
  return node.is_needed() && node.op() != Op::kConstant && std::ranges::all_of(node.outputs(), is_open_tensor);
}

// Runtimes fuse these with the layer that reads them. One that only gives a result of the model has none.
bool ServesQuantizedLayer(const Node& node, const Graph& main_graph) {
  const auto is_returned = [&](const Use& use) { return &use.user() == &main_graph.return_node(); };
  return (node.op() == Op::kQuantizeLinear || node.op() == Op::kDequantizeLinear) &&
         !std::ranges::all_of(node.output(0)->uses(), is_returned);
}

bool IsHopelessLoop(const Node& node) {
  constexpr int64_t kMostTrips = 1 << 20;
  const auto* body = node.op() == Op::kLoop ? node.attribute_or<const Graph*>("body", nullptr) : nullptr;
  return body != nullptr && ops::NeverStopsEarly(node, *body) &&
         (node.input(0) == nullptr || ops::KnownInt(node.input(0)) > kMostTrips);
}

bool GivesBfloat16(const Node& node) {
  return std::ranges::any_of(
      node.outputs(), [](const Value* output) { return output != nullptr && output->dtype() == DType::kBfloat16; });
}

bool DrawsRandomNumbers(const Node& node) {
  const std::string& name = node.op_type();
  if (name != "Dropout") return name.starts_with("Random") || name == "Bernoulli" || name == "Multinomial";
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
bool WouldBeWasted(const Workspace& workspace, const ClosedNodes& closed) {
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
  return !workspace.HasRoomFor(growth);
}

std::string_view FindRefusal(const Workspace& workspace, const ClosedNodes& closed) {
  // Some seconds of one core.
  constexpr double kMaxWork = 0x1p36;
  const Node& last = *closed.nodes.back();
  for (const Node* node : closed.AllNodes()) {
    if (!workspace.analyzer.schemas().IsStandard(*node)) return "it is no standard operator";
    if (ServesQuantizedLayer(*node, workspace.model.graph())) return ops::kStaysQuantized;
    if (workspace.folder.HasFailed(*node)) return "a node in it cannot be evaluated";
    if (node != &last && GivesBfloat16(*node)) return "ONNX Runtime would skip its roundings to bfloat16";
    if (DrawsRandomNumbers(*node)) return "it draws random numbers";
    if (!std::ranges::all_of(node->bodies(),
                             [](const Graph* body) { return !body->is_sealed() && CanBeCloned(*body); }))
      return "its body is not understood";
    const auto is_huge = [&](const Value* output) { return KnownCount(output) > workspace.folder.most_elements(); };
    if (IsHopelessLoop(*node) || ops::EstimateWork(*node) > kMaxWork || std::ranges::any_of(node->outputs(), is_huge))
      return kTooCostly;
  }
  const bool has_batch_norm_or_dropout = std::ranges::any_of(closed.AllNodes(), [](const Node* node) {
    return node->op() == Op::kBatchNormalization || node->op() == Op::kDropout;
  });
  if (has_batch_norm_or_dropout && workspace.options.keeps_training) return kKeptForTraining;
  return WouldBeWasted(workspace, closed) ? kOverGrowthLimit : "";
}

// Returns why the last node stays, or nothing.
Result<std::string_view> Interpret(Workspace& workspace, const ClosedNodes& closed) {
  if (const std::string_view refusal = FindRefusal(workspace, closed); !refusal.empty()) return refusal;
  WHITTLE_TRY(workspace.folder.Evaluate(closed.constants));
  if (std::ranges::contains(closed.constants, nullptr, &Value::contents)) return "an operand's evaluation failed";
  if (!WHITTLE_TRY(HasTrustedForms(closed, workspace.analyzer.schemas())))
    return "ONNX Runtime is not known to follow the standard on this form";
  return workspace.folder.Interpret(*closed.nodes.back(), *closed.AsModel(workspace.analyzer.schemas()),
                                    std::ssize(closed.nodes));
}

Result<> InterpretAll(Workspace& workspace, std::span<const Rule* const> rules, Tally& tally) {
  const Rule& rule = *rules.front();
  for (const Node* node : NodesUnder(workspace.model.graph(), Sealed::kSkip)) {
    if (node->is_stale()) WHITTLE_TRY(workspace.analyzer.Refresh(*node));
    const auto closed =
        IsCandidate(*node) && workspace.folder.LacksKernel(*node) ? ClosedNodes::EndingIn(*node) : std::nullopt;
    if (!closed) continue;
    if (const std::string_view refusal = WHITTLE_TRY(Interpret(workspace, *closed)); !refusal.empty()) {
      tally.Declined(rule, *node, refusal);
    } else {
      tally.Applied(rule);
    }
  }
  return {};
}

}  // namespace

Pass InterpretPass() {
  // Releases of ONNX Runtime differ in their last bits.
  return {.name = "interpret",
          .description = "Evaluates in ONNX Runtime what has no kernel here",
          .rules = {{.name = "interpret-constants",
                     .description = "Any other standard operator on constants is evaluated, if that form is tested",
                     .numerics = Numerics::kRounding}},
          .run = InterpretAll,
          .finishes = {"fold"}};
}

}  // namespace whittle
