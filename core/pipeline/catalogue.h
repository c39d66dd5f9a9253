#pragma once

#include <vector>

#include "core/api/options.h"
#include "core/api/report.h"
#include "core/base/error.h"

namespace whittle {

struct Pass;
struct Rule;

// Within a phase, passes run in this order.
using Catalogue = std::vector<Pass>;

const Catalogue& AllPasses();

// Each pass, followed by its rules.
std::vector<RewriteInfo> ListRewrites(const Catalogue& catalogue = AllPasses());

struct SelectedPass {
  const Pass* pass = nullptr;
  std::vector<const Rule*> rules;
};

// The passes and rules that --skip, --only, --numerics and --target leave on. A misspelt name is an error.
Result<std::vector<SelectedPass>> SelectPasses(const Catalogue& catalogue, const Options& options);

}  // namespace whittle
