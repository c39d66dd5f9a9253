// The names that a local and a remote run both give to files.
#pragma once

#include "client/client.h"
#include "core/base/text.h"

namespace whittle::client {

inline std::string DisplayName(const std::filesystem::path& file) { return Printable(file.filename().string()); }

// What the caller gets of a job's summary: with its names, and with the warnings that only the caller's disk tells of.
v1::Summary Finished(v1::Summary summary, const Request& request);

}  // namespace whittle::client
