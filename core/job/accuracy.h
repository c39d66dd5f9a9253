// Measures what a lossy model loses, for a job's own result and for `whittle verify`.
#pragma once

#include <optional>

#include "core/job/job.h"
#include "core/measure/meter.h"

namespace whittle {

double DefaultMaxError(DType half);
// At that, an output is as far from the original's as zeros are.
inline constexpr double kMaxQuantizedError = 1;

// The verdict for a job whose original cannot be run.
Accuracy Unmeasured(const verify::Obstacle& obstacle, double max_error);

measure::Meter::Surroundings SurroundingsOf(const Job& job, Observer& observer);

// The error for a verdict other than "passed".
Result<> Enforce(const Accuracy& accuracy);

// Nothing unless the result computes in a 16-bit type that the job's model does not, or the job has a largest error.
Result<std::optional<Accuracy>> MeasureIfLossy(const Job& job, const runtime::ModelFiles& result, Observer& observer);

}  // namespace whittle
