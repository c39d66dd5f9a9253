// The inputs on which two models are compared, found by trying the original on them.
#pragma once

#include <expected>
#include <optional>
#include <string>
#include <vector>

#include "core/ir/model.h"
#include "core/runtime/session.h"

namespace whittle::verify {

using runtime::Answer, runtime::Feeds;

inline constexpr const char* kCheckElsewhere = "check it in the runtime that will serve it";

struct Trial {
  Feeds feeds;
  std::vector<Answer> answers;  // The original's.
};

struct Trials {
  std::vector<Trial> compared;
  // The first trial's shapes with other values, to see whether the outputs follow them. With no sample it is among
  // `compared` too.
  std::optional<Trial> twin;
};

struct TrialRequest {
  Model& original;  // With its facts inferred.
  // Its inputs may be narrower than the original's.
  const Model& candidate;
  const std::vector<std::string>& outputs;
  const std::optional<Feeds>& sample;
};

// The inner error says why there is none.
Result<std::expected<Trials, std::string>> FindTrials(const TrialRequest& request, runtime::Session& session);

// As in "ids[2,7] mask[2,7]".
std::string Describe(const Trial& trial);

}  // namespace whittle::verify
