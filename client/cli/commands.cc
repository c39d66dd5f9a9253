#include "client/cli/commands.h"

#include <fmt/format.h>

#include "client/cli/network.h"
#include "client/cli/screens.h"
#include "core/pipeline/catalogue.h"
#include "rpc/convert.h"

namespace whittle::cli {

Result<> RunRewrites(const ServerArguments& server, const Catalogue& catalogue) {
  v1::GetCapabilitiesResponse capabilities;
  if (server.address.empty()) {
    AddRewrites(ListRewrites(catalogue), capabilities);
  } else {
    capabilities = WHITTLE_TRY(WHITTLE_TRY(Connect(server)).describe());
  }
  fmt::print("{}", RewritesScreen(capabilities));
  return {};
}

Result<> RunStatus(const ServerArguments& server) {
  fmt::print("{}", StatusScreen(server.address, WHITTLE_TRY(WHITTLE_TRY(Connect(server)).describe())));
  return {};
}

}  // namespace whittle::cli
