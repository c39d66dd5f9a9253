// A runtime infers the sizes of every node when it loads a model, even in a body that never runs. A node that could
// never run goes unnoticed while a shape subgraph hides its sizes, and fails the whole model once a rewrite has made
// them plain. No list of operators could say when that happens, so ONNX Runtime is asked.
#pragma once

#include "core/ir/model.h"
#include "core/job/job.h"
#include "core/runtime/types.h"

namespace whittle {

bool HasBodies(const Model& model);

// From opset 21 on, ONNX Runtime's own optimizations break some int8 QDQ pairs.
bool HasFragileQuantizers(const Model& model);

struct LoadCheck {
  bool optimizes = false;
  bool declares_inferred_types = true;
  bool has_weights = false;
};

// Loads the model, by default without its weights. The inner error is the runtime's refusal.
Result<runtime::RunResult<>> TryToLoad(const Model& model, LoadCheck check, const Job& job);

}  // namespace whittle
