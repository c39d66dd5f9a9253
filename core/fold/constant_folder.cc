#include "core/fold/constant_folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "core/base/text.h"
#include "core/fold/float16_rounding.h"
#include "core/fold/quantized_weights.h"
#include "core/ops/op_def.h"

namespace whittle {
namespace {

// A few bytes of model can ask for any amount of work, so one node's is bounded: its arrays by this many
// elements or twice the model's largest constant, and its arithmetic by that of a 4096 x 4096 matrix product.
constexpr int64_t kMaxElements = int64_t{1} << 26;
constexpr double kMaxWork = 0x1.1p36;

int64_t LargestConstant(const Model& model) {
  int64_t largest = 0;
  for (const Graph* graph : GraphsUnder(model.graph(), Sealed::kSkip)) {
    for (const Value* value : graph->initializers()) {
      if (value->contents() != nullptr) largest = std::max(largest, value->contents()->count());
    }
  }
  return largest;
}

bool LacksContents(const Value* value) {
  return value != nullptr && value->facts().is_pending && value->contents() == nullptr;
}

// The nodes that must run for `values` to get contents, in topological order.
std::vector<const Node*> ConeOf(std::span<const Value* const> values) {
  std::vector<const Node*> cone;
  std::unordered_set<const Node*> seen;
  std::vector<std::pair<const Node*, size_t>> stack;
  const auto visit = [&](const Value* value) {
    if (LacksContents(value) && seen.insert(value->producer()).second) stack.emplace_back(value->producer(), 0);
  };
  for (const Value* value : values) {
    visit(value);
    while (!stack.empty()) {
      const auto [node, slot] = stack.back();
      ++stack.back().second;
      if (slot < node->input_count()) {
        visit(node->input(slot));
      } else {
        cone.push_back(node);
        stack.pop_back();
      }
    }
  }
  return cone;
}

// The values inside a cone that other nodes read too.
std::vector<const Value*> SharedValues(std::span<const Node* const> cone) {
  std::unordered_map<const Value*, size_t> reads;
  for (const Node* node : cone) {
    for (const Value* input : node->inputs()) ++reads[input];
  }
  std::vector<const Value*> shared;
  for (const Node* node : cone) {
    for (const Value* output : node->outputs()) {
      if (LacksContents(output) && output->use_count() > reads[output]) shared.push_back(output);
    }
  }
  return shared;
}

// The data file of the largest weight that a cone reads, which is where its results belong.
std::string HomeOf(std::span<const Node* const> cone) {
  const Tensor* largest = nullptr;
  for (const Node* node : cone) {
    for (const Value* input : node->inputs()) {
      const Tensor* tensor = input == nullptr ? nullptr : input->contents();
      if (tensor != nullptr && (largest == nullptr || tensor->count() > largest->count())) largest = tensor;
    }
  }
  return largest == nullptr ? "" : largest->provenance().data_file;
}

std::vector<const Value*> GivenOutputs(const Node& node) {
  std::vector<const Value*> outputs(std::from_range, node.outputs());
  std::erase(outputs, nullptr);
  return outputs;
}

void SetPending(Model& model, const Value& value, bool is_pending) {
  Facts facts = value.facts();
  facts.is_pending = is_pending;
  model.SetFacts(value, std::move(facts));
}

void SetContents(Model& model, const Value& value, const ops::Array& array, Bytes bytes, const std::string& home) {
  Facts facts = value.facts();
  Tensor& contents = facts.contents.emplace(array.dtype, array.shape, std::move(bytes));
  if (!home.empty() && !contents.is_small()) contents.set_provenance({.data_file = home});
  model.SetFacts(value, std::move(facts));
}

}  // namespace

bool HasConstantInputs(const Node& node) {
  for (size_t slot = 0; slot < node.input_count(); ++slot) {
    if (node.input(slot) != nullptr && !node.input(slot)->is_constant()) return false;
  }
  return true;
}

bool HasSmallOutputs(const Node& node) {
  return std::ranges::all_of(node.outputs(), [](const Value* output) {
    return output == nullptr ||
           output->type().static_shape().and_then(CountElements).value_or(kSmallElements + 1) <= kSmallElements;
  });
}

ConstantFolder::ConstantFolder(Model& model, PlanExecutor& executor, Discontinuities& discontinuities,
                               Numerics numerics, Observer& observer)
    : model_(model),
      executor_(executor),
      discontinuities_(discontinuities),
      numerics_(numerics),
      observer_(observer),
      max_elements_(std::max(kMaxElements, 2 * LargestConstant(model))) {}

Result<> ConstantFolder::Admit(const Node& node) {
  if (failed_.contains(node.id())) return {};
  ops::PlanBuilder builder;
  if (const MaybeRefusal refusal = FindRefusal(node, builder)) {
    refusals_.insert_or_assign(node.id(), *refusal);
    return {};
  }
  const auto is_interpreted = [&](const Value* input) {
    return input != nullptr && input->producer() != nullptr && DependsOnInterpreter(*input->producer());
  };
  if (!interpreted_.empty() && std::ranges::any_of(node.inputs(), is_interpreted)) interpreted_.insert(node.id());
  for (const Value* output : node.outputs()) {
    if (output != nullptr) SetPending(model_, *output, true);
  }
  if (!HasSmallOutputs(node)) return {};
  if (std::ranges::none_of(node.inputs(), LacksContents)) {
    const std::vector<const Node*> cone = {&node};
    WHITTLE_TRY(Run(builder, cone, std::vector(builder.plan().steps.size(), &node), GivenOutputs(node)));
    return {};
  }
  // Large values on the way are kept if others read them, or each small consumer would compute them again.
  std::vector<const Value*> wanted = SharedValues(ConeOf(node.outputs()));
  wanted.append_range(node.outputs());
  return Evaluate(wanted);
}

MaybeRefusal ConstantFolder::FindRefusal(const Node& node, ops::PlanBuilder& trial) const {
  if (ops::DefOf(node.op()).evaluate == nullptr) return "this operator has no evaluator";
  for (const Value* output : node.outputs()) {
    if (output != nullptr && !output->type().static_shape()) return "the shape of the result is not certain";
  }
  if (KeepsWeightQuantized(node, model_.graph())) return kStaysQuantized;
  trial.Add(node);
  if (trial.refusal()) return trial.refusal();
  if (numerics_ == Numerics::kExact && !trial.is_exact())
    return Refusal("it could change a bit, which --numerics exact forbids", Remedy::kNumerics);
  if (GuardsRounding(node, numerics_)) return kKeptForRounding;
  // The interpreter gives the bits that the model would have had at run time.
  if (trial.rounds() && node.graph() != nullptr && node.output(0) != nullptr &&
      discontinuities_.AheadOf(*node.output(0)).any())
    return Refusal(Refusal::Kind::kLeftToInterpreter, "another rounding could flip a step that follows");
  for (const kernels::Step& step : trial.plan().steps) {
    if (step.count > max_elements_ || kernels::WorkOf(step) > kMaxWork) return kTooCostly;
  }
  return {};
}

Result<> ConstantFolder::Evaluate(std::span<const Value* const> values) {
  // Each failure takes a node out of the cone, so this ends.
  while (!WHITTLE_TRY(TryToEvaluate({values.begin(), values.end()}))) {
  }
  return {};
}

Result<bool> ConstantFolder::TryToEvaluate(std::vector<const Value*> values) {
  std::erase_if(values, [](const Value* value) { return !LacksContents(value); });
  const std::vector<const Node*> cone = ConeOf(values);
  ops::PlanBuilder builder;
  std::vector<const Node*> node_of_step;
  for (const Node* node : cone) {
    builder.Add(*node);
    node_of_step.resize(builder.plan().steps.size(), node);
  }
  WHITTLE_CHECK(!builder.refusal());
  return Run(builder, cone, node_of_step, values);
}

Result<bool> ConstantFolder::Run(ops::PlanBuilder& builder, std::span<const Node* const> cone,
                                 std::span<const Node* const> node_of_step, std::span<const Value* const> values) {
  // A value that only gives a loaded tensor another shape shares its bytes, and needs no kernel.
  std::map<kernels::StepId, Bytes> computed;
  kernels::Plan& plan = builder.plan();
  for (const Value* value : values) {
    const kernels::StepId step = builder.Of(*value).step;
    const Bytes* loaded = builder.LoadedBy(step);
    if (computed.emplace(step, loaded != nullptr ? *loaded : Bytes()).second && loaded == nullptr) {
      plan.results.push_back(step);
    }
  }
  if (!plan.results.empty()) {
    const PlanExecutor::Outcome outcome = WHITTLE_TRY(executor_.Run(plan, std::ssize(cone)));
    if (!outcome) {
      GiveUp(*node_of_step[outcome.error().step], outcome.error().message);
      return false;
    }
    for (size_t i = 0; i < plan.results.size(); ++i) computed[plan.results[i]] = (*outcome)[i];
  }
  const std::string home = HomeOf(cone);
  for (const Value* value : values) {
    const ops::Array array = builder.Of(*value);
    SetContents(model_, *value, array, computed[array.step], home);
  }
  return true;
}

bool ConstantFolder::LacksKernel(const Node& node) const {
  if (failed_.contains(node.id())) return false;
  const auto refusal = refusals_.find(node.id());
  return ops::DefOf(node.op()).evaluate == nullptr ||
         (refusal != refusals_.end() && refusal->second.kind == Refusal::Kind::kLeftToInterpreter);
}

Result<Interpreter::Outcome> ConstantFolder::Interpret(const Node& node, const Model& alone, int64_t nodes) {
  if (const auto known = uninterpreted_.find(node.id()); known != uninterpreted_.end())
    return Interpreter::Outcome(std::unexpect, known->second);
  Interpreter::Outcome outcome = WHITTLE_TRY(executor_.Interpret(alone, nodes));
  const MaybeRefusal refusal = outcome ? FindFault(node, *outcome) : outcome.error();
  if (!refusal) return outcome;
  uninterpreted_.emplace(node.id(), *refusal);
  return Interpreter::Outcome(std::unexpect, *refusal);
}

MaybeRefusal ConstantFolder::FindFault(const Node& node, std::span<const Tensor> tensors) const {
  for (const auto& [output, tensor] : std::views::zip(GivenOutputs(node), tensors)) {
    if (!AreCompatible(output->type(), Type::Of(tensor))) return "ONNX Runtime gives another shape than the standard";
    if (tensor.count() == 0 && !node.bodies().empty()) return "runtimes differ on the shape of an empty scan output";
    if (tensor.count() > max_elements_) return kTooCostly;
  }
  return std::nullopt;
}

void ConstantFolder::Adopt(const Node& node, std::span<const Tensor> tensors) {
  const std::string home = HomeOf(std::array{&node});
  for (const auto& [output, tensor] : std::views::zip(GivenOutputs(node), tensors)) {
    Facts facts{.type = Type::Of(tensor), .is_pending = true};
    if (Tensor& contents = facts.contents.emplace(tensor); !contents.is_small())
      contents.set_provenance({.data_file = home});
    model_.SetFacts(*output, std::move(facts));
    for (const Use& use : output->uses()) model_.MarkStale(use.user());
  }
  interpreted_.insert(node.id());
}

void ConstantFolder::GiveUp(const Node& node, std::string_view cause) {
  if (!failed_.insert(node.id()).second) return;
  observer_.OnWarning(
      {.code = "FOLD_FAILED", .message = fmt::format("{} stays in the graph: {}", Describe(node), Printable(cause))});
  std::vector<const Node*> stack = {&node};
  while (!stack.empty()) {
    const Node* dependant = stack.back();
    stack.pop_back();
    for (const Value* output : dependant->outputs()) {
      if (!LacksContents(output)) continue;
      SetPending(model_, *output, false);
      for (const Use& use : output->uses()) stack.push_back(&use.user());
    }
  }
}

Refusal ConstantFolder::RefusalOf(const Node& node) const {
  const auto found = refusals_.find(node.id());
  return failed_.contains(node.id()) || found == refusals_.end() ? "its evaluation failed" : found->second;
}

}  // namespace whittle
