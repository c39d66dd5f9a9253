// The inputs on which two models are compared, found by trying the original on them.
#pragma once

#include <expected>
#include <optional>
#include <string>
#include <vector>

#include "core/ir/model.h"
#include "core/runtime/session.h"

namespace whittle::verify {

using runtime::OutputValue, runtime::Feeds;

inline constexpr const char* kCheckElsewhere = "check it in the runtime that will serve it";

struct Trial {
  Feeds feeds;
  std::vector<OutputValue> output_values;  // The original's.
};

struct Trials {
  std::vector<Trial> compared;
  // The first trial's shapes with other values, to see whether the outputs follow them. With no sample it is among
  // `compared` too.
  std::optional<Trial> variant;
};

struct TrialRequest {
  Model& original;  // With its facts inferred.
  // Its inputs may be narrower than the original's.
  const Model& candidate;
  const std::vector<std::string>& outputs;
  const std::optional<Feeds>& sample;
};

// Why two models cannot be compared.
struct Obstacle {
  std::string cause;
  std::string remedy = kCheckElsewhere;
};

Result<std::expected<Trials, Obstacle>> FindTrials(const TrialRequest& request, runtime::Session& session);

// As in "ids[2,7] mask[2,7]".
std::string Describe(const Trial& trial);

}  // namespace whittle::verify
