// Carries out --inputs, --outputs and --unused-output.
#pragma once

#include "core/api/options.h"
#include "core/base/error.h"
#include "core/ir/model.h"

namespace whittle {

inline bool Cuts(const Options& options) {
  return !options.inputs.empty() || !options.outputs.empty() || !options.unused_outputs.empty();
}

// For an entry of --unused-output.
Result<> CheckMatchesOutput(const Graph& graph, const std::string& pattern);

// Gives the main graph its new ends, and removes the nodes and inputs that they no longer need. The new ends get
// their types from `analysed`: another import of the same model, with its facts inferred. They cannot be inferred in
// `model` itself, where they would go on speaking of the inputs that are cut away.
Result<> Cut(Model& model, const Model& analysed, const Options& options);

}  // namespace whittle
