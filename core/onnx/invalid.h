#pragma once

#include <string>

#include "core/base/error.h"

namespace whittle {

// The error for a file that is ONNX but breaks its rules.
inline std::unexpected<Error> InvalidModel(const std::string& cause) {
  return Fail(Reason::kModelInvalid, cause + "; export the model again, or mend the tool that last edited it");
}

}  // namespace whittle
