// What a job finds out about its result. proto/whittle/v1/report.proto documents each field.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace whittle {

enum class Verdict : uint8_t { kPassed, kFailed, kNotChecked };

struct OutputCheck {
  std::string name;
  Verdict verdict = Verdict::kPassed;
  double largest_error = 0;
  double relative_tolerance = 0;
  double absolute_tolerance = 0;
  std::string remark;
  bool is_unstable = false;  // The original's own rounding moves it past the tolerance.
};

struct Culprit {
  std::string rule_name;
  std::string node;
};

struct Verification {
  std::string reason() const { return remedy.empty() ? cause : cause + "; " + remedy; }

  Verdict verdict = Verdict::kNotChecked;
  std::string cause;
  std::string remedy;
  std::vector<OutputCheck> outputs;
  std::vector<std::string> trials;
  std::vector<Culprit> culprits;
  std::string runtime_version;
  std::chrono::nanoseconds duration{};
};

struct OutputError {
  enum class Metric : uint8_t { kRelative, kDivergence, kDisagreement };

  std::string name;
  Metric metric = Metric::kRelative;
  double error = 0;
};

struct Accuracy {
  std::string reason() const { return remedy.empty() ? cause : cause + "; " + remedy; }

  Verdict verdict = Verdict::kNotChecked;
  std::string cause;
  std::string remedy;
  double max_error = 0;
  std::vector<OutputError> outputs;
  std::vector<std::string> trials;
  bool has_real_inputs = false;
  std::string first_overflow;
  double overflow_magnitude = 0;
};

struct KeptRegion {
  std::vector<std::string> reasons;
  std::string example_node;
  int64_t nodes = 0;
  int64_t products = 0;
  double largest = 0;
};

struct LayerRange {
  std::string node;
  double largest = 0;
  double mean = 0;
  bool is_converted = false;
  int scale_exponent = 0;
};

struct Conversion {
  int64_t converted_nodes = 0;
  int64_t kept_nodes = 0;
  int64_t converted_products = 0;
  int64_t kept_products = 0;
  int64_t rescaled_products = 0;
  int64_t added_casts = 0;
  int64_t measuring_runs = 0;
  std::vector<KeptRegion> regions;
  std::vector<LayerRange> layers;
};

struct QuantizedWeight {
  std::string name;
  std::string node;
  int64_t elements = 0;
  int bits = 0;
  int64_t bytes = 0;
  double error_share = 0;
  std::string form;
  std::string reason;
};

struct Quantization {
  int64_t int4_weights = 0;
  int64_t int8_weights = 0;
  int64_t kept_weights = 0;
  int64_t input_bytes = 0;
  int64_t output_bytes = 0;
  int64_t tied_weights = 0;
  int64_t smoothed_inputs = 0;
  int64_t row_scaled_inputs = 0;
  bool has_error_feedback = false;
  int64_t measuring_runs = 0;
  std::vector<QuantizedWeight> weights;
};

struct Explanation {
  std::string reason;
  std::string flag;
  int64_t count = 0;
  std::string example_node;
  std::string rule_name;
};

struct InterfaceChange {
  enum class Kind : uint8_t { kAdded, kRemoved, kRedeclared, kInferable };

  std::string name;
  bool is_input = false;
  Kind kind = Kind::kAdded;
  std::string before;
  std::string after;
};

}  // namespace whittle
