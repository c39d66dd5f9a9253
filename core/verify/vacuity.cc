#include "core/verify/vacuity.h"

#include <algorithm>

#include "core/verify/compare.h"
#include "core/verify/sizes.h"

namespace whittle::verify {
namespace {

bool HaveSameShapes(const Feeds& a, const Feeds& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) { return x.second.shape() == y.second.shape(); });
}

bool Varies(const Trials& trials, const Trial& variant, size_t output) {
  const auto differs = [&](const Trial& other) {
    const OutputValue& a = other.output_values[output];
    const OutputValue& b = variant.output_values[output];
    // Other input sizes explain another shape, and nothing else.
    const bool is_comparable = &other == &trials.compared.front() || HaveSameShapes(other.feeds, variant.feeds) ||
                               std::ranges::equal(a, b, {}, &Tensor::shape, &Tensor::shape);
    return is_comparable && !AreIdentical(a, b);
  };
  return std::ranges::any_of(trials.compared, differs);
}

}  // namespace

std::vector<bool> FollowsValues(const Model& model) {
  const Graph& graph = model.graph();
  std::vector<bool> is_reached(model.value_id_limit());
  std::vector<const Value*> open = RequiredInputs(graph);
  while (!open.empty()) {
    const Value* value = open.back();
    open.pop_back();
    if (value == nullptr || is_reached[value->id()]) continue;
    is_reached[value->id()] = true;
    for (const Use& use : value->uses()) {
      const Node* user = use.user().op() == Op::kReturn ? use.user().graph()->owner() : &use.user();
      if (user == nullptr || user->op() == Op::kShape || user->op() == Op::kSize) continue;
      if (user->op() != Op::kCastLike || use.slot() == 0) open.append_range(user->outputs());
    }
  }
  std::vector<bool> follows;
  for (const Value* output : graph.return_node().inputs()) follows.push_back(is_reached[output->id()]);
  return follows;
}

std::vector<std::string> FindVacuousOutputs(const Model& original, const Trials& trials) {
  const std::vector<bool> follows = FollowsValues(original);
  std::vector<std::string> reasons(follows.size());
  for (size_t output = 0; output < reasons.size(); ++output) {
    const auto always = [&](bool (*holds)(const OutputValue&)) {
      return std::ranges::all_of(trials.compared,
                                 [&](const Trial& trial) { return holds(trial.output_values[output]); });
    };
    const auto changes = [&](const Trial& trial) {
      return !AreIdentical(trial.output_values[output], trials.compared.front().output_values[output]);
    };
    const bool should_vary =
        follows[output] || (!std::ranges::contains(follows, true) && std::ranges::none_of(trials.compared, changes));
    if (always(IsAllNaN)) {
      reasons[output] = "is all NaN";
    } else if (should_vary && always(IsEmpty)) {
      reasons[output] = "is always empty";
    } else if (trials.variant && should_vary && !Varies(trials, *trials.variant, output)) {
      reasons[output] = "does not depend on the inputs that were tried";
    }
  }
  return reasons;
}

}  // namespace whittle::verify
