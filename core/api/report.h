// What a job tells its caller. proto/whittle/v1/report.proto documents each field.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/api/findings.h"
#include "core/api/options.h"
#include "core/api/refusal.h"
#include "core/base/error.h"

namespace whittle {

class Node;

using Duration = std::chrono::nanoseconds;

class Stopwatch {
 public:
  Duration elapsed() const { return std::chrono::steady_clock::now() - start_; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

struct GraphSize {
  int64_t nodes = 0;
  int64_t constants = 0;
  int64_t constant_bytes = 0;
  int64_t float32_bytes = 0;
};

struct DeclineStatistics {
  Refusal refusal;
  int64_t count = 0;
  std::string example_node;
};

struct RuleStatistics {
  std::string rule_name;
  int64_t applied = 0;
  std::vector<DeclineStatistics> declines;
};

struct FoldStatistics {
  std::string backend;
  std::string device_name;
  int64_t nodes = 0;
  int64_t bytes = 0;
  Duration duration{};
};

struct PassStatistics {
  std::string pass_name;
  int round = 0;
  Duration duration{};
  GraphSize input;
  GraphSize output;
  std::vector<RuleStatistics> rules;
  std::vector<FoldStatistics> folds;
};

// One pass over all of its runs. The declines are those of its last run.
struct PassTotal {
  std::string pass_name;
  int runs = 0;
  Duration duration{};
  int64_t nodes_removed = 0;
  std::vector<RuleStatistics> rules;
};

struct Warning {
  std::string code;
  std::string message;
};

struct FileInfo {
  std::string name;
  int64_t size_bytes = 0;
  std::string sha256;
};

struct ModelSummary {
  std::vector<FileInfo> files;  // The model comes first.
  GraphSize size;
  std::map<std::string, int64_t> op_counts;
};

struct Summary {
  std::string version;
  Options options;
  ModelSummary input;
  ModelSummary output;
  std::vector<PassTotal> passes;
  std::vector<FoldStatistics> folds;
  std::vector<Warning> warnings;
  Duration import_duration{};
  Duration optimize_duration{};
  Duration export_duration{};
  std::optional<Verification> verification;
  std::vector<Explanation> explanations;
  std::vector<InterfaceChange> interface_changes;
  std::optional<Conversion> conversion;
  std::optional<Accuracy> accuracy;
  std::optional<Quantization> quantization;
  std::string variant;
  std::vector<Summary> variants;
  std::optional<Error> failure;  // Of a variant.
};

enum class Stage : uint8_t { kQueued, kImporting, kOptimizing, kExporting, kVerifying, kMeasuring };

// Each counts from 1.
struct MeasuringProgress {
  int run = 0;
  int trial = 0;
  int trials = 0;
};

// Hears of a job's events as they happen. Each does nothing unless it is overridden.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  virtual void OnStage(Stage /*stage*/) {}
  // The events that follow belong to this variant.
  virtual void OnVariant(std::string_view /*name*/) {}
  virtual void OnMeasuring(const MeasuringProgress& /*progress*/) {}
  virtual void OnPass(const PassStatistics& /*statistics*/) {}
  virtual void OnWarning(const Warning& /*warning*/) {}
  // After each change that a rule makes, when the model is whole again. The node may have been erased by it.
  virtual void OnRewrite(std::string_view /*rule_name*/, const Node& /*root*/) {}
  // The job is about to fail, because its result did not pass verification or loses too much.
  virtual void OnRejection(const Summary& /*summary*/) {}
};

// A pass or one of its rules, for listings.
struct RewriteInfo {
  std::string pass_name;
  std::string rule_name;  // Empty in the pass's own entry.
  std::string description;
};

// Adds to the entry for the same device, or appends one.
void Accumulate(std::vector<FoldStatistics>& totals, const FoldStatistics& more);
void Accumulate(std::vector<PassTotal>& totals, const PassStatistics& run);

std::string_view Version();

}  // namespace whittle
