#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>

#include "core/api/report.h"
#include "core/base/error.h"
#include "core/fold/backends.h"
#include "core/ir/model.h"
#include "core/pipeline/catalogue.h"

namespace whittle {

struct OptimizeRequest {
  Options options;
  int64_t max_growth_bytes = 0;  // What --max-growth comes to for this model.
  const Catalogue* catalogue = &AllPasses();
  std::shared_ptr<File> scratch;
  std::stop_token stop_token;
  bool hides_sizes = false;  // Leaves out the rules that make a size or a rank plain to a runtime's shape inference.
  bool lowers = true;        // False for a model that is still to be converted, and goes through Lower after that.
  bool verifies_each_commit = false;  // Slow, for tests.
};

struct OptimizeResult {
  int64_t exempt_bytes = 0;         // What the target and the new opset added, which does not count against the limit.
  bool has_shape_mismatch = false;  // A node in a body was seen to fail whenever it runs.
};

// Runs the passes in rounds until none changes anything, and leaves every value's facts fresh.
Result<OptimizeResult> Optimize(Model& model, const OptimizeRequest& request, Backends& backends, Observer& observer);

// Makes only those changes to the interface and the opset that the request names.
Result<> ApplyRequestOnly(Model& model, const OptimizeRequest& request, Backends& backends, bool lowers_for_target);

// Runs the pass of the request's target alone, on a model that has been through Optimize.
Result<> Lower(Model& model, const OptimizeRequest& request, Backends& backends, Observer& observer);

// Derives every value's facts, and changes nothing else.
Result<> InferTypes(Model& model, std::shared_ptr<File> scratch, std::stop_token stop_token = {});

}  // namespace whittle
