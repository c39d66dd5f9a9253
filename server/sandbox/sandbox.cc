#include "server/sandbox/sandbox.h"

#include <sys/prctl.h>

#include "core/base/error.h"
#include "server/sandbox/landlock.h"
#include "server/sandbox/system_calls.h"

namespace whittle::server {

v1::Sandbox EnterSandbox(const std::filesystem::path& folder) {
  WHITTLE_CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  const bool has_nvidia_driver = HasNvidiaDriver();
  const LandlockParts landlock = RestrictPaths(GrantsForWorker(folder));
  v1::Sandbox sandbox;
  sandbox.set_files(landlock.files);
  sandbox.set_signals(landlock.signals);
  sandbox.set_system_calls(RestrictSystemCalls(has_nvidia_driver));
  return sandbox;
}

}  // namespace whittle::server
