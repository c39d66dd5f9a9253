#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stop_token>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "core/api/report.h"
#include "core/fold/constant_folder.h"
#include "core/infer/shape_inference.h"
#include "core/ir/model.h"
#include "core/rewrite/growth_budget.h"
#include "core/rewrite/rule_counters.h"

namespace whittle {

// When one of the first two stores what ONNX Runtime computed, the third is blamed.
inline constexpr std::string_view kFoldConstants = "fold-constants";
inline constexpr std::string_view kFoldLargeConstants = "fold-large-constants";
inline constexpr std::string_view kInterpretConstants = "interpret-constants";

// What is known of a model, and kept up to date while it changes.
struct Analyses {
  ShapeInference& inference;
  ConstantFolder& folder;
  Discontinuities& discontinuities;
};

// A model being optimized, with what every pass needs to work on it. A pass sees the model as const, and changes it
// by committing a Patch or through Edit. So each change has a rule's name, and bisection can find it.
class PassContext {
 public:
  PassContext(Model& model, const Analyses& analyses, const Options& options, int64_t max_growth_bytes,
              Observer& observer, std::stop_token stop_token);

  // Makes one change in a rule's name, counts it and tells the observer. The model must be whole after it. `node` is
  // what the change is known by, and may be erased by it. It fails only if the job is cancelled.
  Result<> Edit(const Rule& rule, const Node& node, const std::function<void(Model&)>& edit);
  // The same, for an edit that says how many applications of the rule it stands for.
  Result<> EditMany(const Rule& rule, const Node& node, const std::function<int64_t(Model&)>& edit);
  void Decline(const Rule& rule, const Node& node, const Refusal& refusal) { counters_.Declined(rule, node, refusal); }

  // Within an edit: erases those of `values` that nothing needs, and then whatever only they needed. Returns the nodes
  // on which a rule may now match: those of a value that lost a use and is left with one.
  std::vector<const Node*> EraseDead(Model& edited, std::vector<const Value*> values);

  // Of the pass that is running.
  const RuleCounters& counters() const { return counters_; }
  RuleCounters TakeCounters() { return std::exchange(counters_, {}); }

  const Model& model;
  ShapeInference& inference;
  ConstantFolder& folder;
  Discontinuities& discontinuities;
  const Options& options;
  Observer& observer;
  const std::stop_token stop_token;
  GrowthBudget budget;

  // Called with a rule's name after each change that it makes. Tests verify the model here.
  void (*after_edit)(const Model& model, std::string_view rule_name) = nullptr;

  // Which large pending constants the materialize pass stores.
  enum class Stores : uint8_t { kNothing, kPrecomputed, kAll };
  Stores stores = Stores::kAll;
  // The ids of those that rules count on being stored.
  std::unordered_set<size_t> precomputed;

 private:
  // It makes nodes and values, which are in no graph until they are committed.
  friend class Patch;

  Model& editable_;
  RuleCounters counters_;
};

}  // namespace whittle
