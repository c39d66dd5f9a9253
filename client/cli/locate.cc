#include "client/cli/locate.h"

#include <fmt/format.h>

#include "client/cli/network.h"
#include "client/cli/progress.h"
#include "client/hub/address.h"
#include "core/base/text.h"

namespace whittle::cli {

bool IsOnHub(const std::string& input) { return input.starts_with(hub::kScheme); }

Result<std::filesystem::path> Locate(const std::string& input, bool shows_progress, const std::stop_token& stop_token) {
  if (!IsOnHub(input)) return input;
  ProgressLine progress(shows_progress);
  const auto show = [&](const std::string& file, int64_t done, int64_t total) {
    constexpr size_t kMaxNameLength = 20;
    progress.ShowBar("fetching " + Printable(std::filesystem::path(file).filename().string(), kMaxNameLength), done,
                     total);
  };
  const auto warn = [](const std::string& message) { fmt::println(stderr, "whittle: warning: {}", message); };
  return FetchFromHub({.address = input, .on_progress = show, .on_warning = warn, .stop_token = stop_token});
}

}  // namespace whittle::cli
