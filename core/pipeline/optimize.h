#pragma once

#include <cstdint>
#include <memory>

#include "core/base/error.h"
#include "core/base/report.h"
#include "core/eval/backends.h"
#include "core/ir/model.h"

namespace whittle {

struct OptimizeRequest {
  Options options;
  int64_t room_bytes = 0;  // How much the passes may add to the model.
  std::shared_ptr<File> scratch;
  bool hides_sizes = false;  // Leaves out the rules that make a size or a rank plain to a runtime's shape inference.
  bool verifies_each_commit = false;  // Slow, for tests.
};

struct OptimizeResult {
  int64_t exempt_bytes = 0;  // What the target and the new opset added, which does not count against the limit.
  bool has_misfit = false;   // A node in a body was seen to fail whenever it runs.
};

// Runs the passes in rounds until none changes anything, and leaves every value's facts fresh.
Result<OptimizeResult> Optimize(Model& model, const OptimizeRequest& request, Backends& backends, Observer& observer);

// Makes only those changes to the interface and the opset that the request names.
Result<> ApplyRequestOnly(Model& model, const OptimizeRequest& request, Backends& backends, bool lowers_for_target);

// Derives every value's facts, and changes nothing else.
Result<> InferTypes(Model& model, std::shared_ptr<File> scratch);

}  // namespace whittle
