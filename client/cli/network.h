// Loading gRPC and libcurl takes a third of a small job's time and memory, so only `whittle-remote` links them. In
// `whittle`, each of these starts the command again as that program. Call them before anything is printed or written.
#pragma once

#include <filesystem>
#include <functional>

#include "client/cli/server_flags.h"
#include "client/hub/fetch.h"

namespace whittle::cli {

struct Remote {
  std::function<Result<v1::Summary>(const client::Request& request)> optimize;
  std::function<Result<v1::GetCapabilitiesResponse>()> describe;
};

Result<Remote> Connect(const ServerArguments& arguments);

Result<std::filesystem::path> FetchFromHub(const hub::FetchRequest& request);

}  // namespace whittle::cli
