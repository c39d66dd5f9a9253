#pragma once

#include <vector>

#include "core/job/job.h"
#include "core/job/verification.h"
#include "core/pipeline/optimize.h"

namespace whittle {

// For a result that the verifier has found faulty: runs the passes again and again, and halves the rewrites to find
// the first that spoils it. Then does the same without that rule, until the result is sound. Empty if skipping rules
// would not help, as when the tolerance is tighter than any rounding.
Result<std::vector<Culprit>> FindCulprits(const Job& job, OptimizeRequest request, JobVerifier& verifier,
                                          Backends& backends);

}  // namespace whittle
