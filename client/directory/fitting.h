// A repository's models have different inputs, so a setting applies to those that it fits.
#pragma once

#include <span>
#include <vector>

#include "client/client.h"

namespace whittle::client {

struct FittedRequest {
  // Adds a warning for each setting that was left out.
  void WarnOfSkipped(v1::Summary& summary) const;

  Request request;  // With the model as its input.
  std::vector<Error> skipped;
};

// One for each model. A setting that fits none is an error.
Result<std::vector<FittedRequest>> FitToModels(const Request& each, std::span<const std::filesystem::path> models);

}  // namespace whittle::client
