#pragma once

#include <filesystem>

#include "whittle/v1/report.pb.h"

namespace whittle::client {

// If the model lies in a Triton repository: warns of each change of its interface that config.pbtxt no longer fits.
void WarnOfTriton(const std::filesystem::path& model, v1::Summary& summary);

}  // namespace whittle::client
