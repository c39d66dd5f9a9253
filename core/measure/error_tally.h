#pragma once

#include <string>

#include "core/api/findings.h"
#include "core/runtime/types.h"

namespace whittle::measure {

// The error of one output, over any number of trials. proto/whittle/v1/report.proto defines each metric.
class ErrorTally {
 public:
  explicit ErrorTally(std::string output_name) : name_(std::move(output_name)) {}

  // The tensors must be in memory.
  void AddTrial(const runtime::OutputValue& wanted, const runtime::OutputValue& got);
  OutputError Total() const;

  // The numerator and the denominator of a metric.
  struct Ratio {
    double part = 0;
    double whole = 0;
  };

 private:
  double ErrorOf(const Ratio& ratio) const;

  std::string name_;
  OutputError::Metric metric_ = OutputError::Metric::kRelative;
  double worst_ = 0;
  Ratio pooled_;
};

}  // namespace whittle::measure
