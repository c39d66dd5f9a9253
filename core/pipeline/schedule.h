#pragma once

#include <vector>

#include "core/fold/plan_executor.h"
#include "core/pipeline/catalogue.h"
#include "core/rewrite/pass_context.h"

namespace whittle {

// Runs the passes phase by phase, and raises the opset between the first two. `model` is the context's.
Result<> RunPhases(Model& model, PassContext& context, PlanExecutor& executor, std::vector<SelectedPass> passes);

}  // namespace whittle
