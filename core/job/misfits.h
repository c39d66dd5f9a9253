// Which of the settings that a folder's models share are not meant for one of them.
#pragma once

#include <compare>
#include <cstdint>
#include <map>

#include "core/job/job.h"

namespace whittle {

struct Setting {
  enum class Kind : uint8_t { kDim, kInputShape, kUnusedOutput, kLastToken, kSample, kCalibration };

  auto operator<=>(const Setting&) const = default;

  Kind kind = Kind::kDim;
  int index = 0;  // Among those of its kind.
};

// Each with the error that the job would give for it.
using Misfits = std::map<Setting, Error>;

// It needs the job's options, its files and its scratch file, and reads no weight.
Result<Misfits> FindMisfits(Job job);

}  // namespace whittle
