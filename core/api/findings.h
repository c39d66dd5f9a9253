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
