#include "client/cli/locate.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <algorithm>

#include "client/cli/network.h"
#include "client/cli/progress.h"
#include "client/files/paths.h"
#include "client/hub/address.h"
#include "core/base/text.h"

namespace whittle::cli {

namespace {

// What a user may have meant by a page's URL, or by a name such as OWNER/NAME. Empty for anything else.
std::string GuessAddress(const std::string& input) {
  std::string_view page = input;
  if (absl::ConsumePrefix(&page, "https://huggingface.co/"))
    return absl::StrCat(hub::kScheme,
                        absl::StrReplaceAll(page, {{"/blob/", "@"}, {"/resolve/", "@"}, {"/tree/", "@"}}));
  const std::filesystem::path path = input;
  std::error_code ignored;
  const bool is_name =
      std::ranges::count(input, '/') == 1 && !client::IsModelFile(path) && !exists(path.parent_path(), ignored);
  return is_name ? absl::StrCat(hub::kScheme, input) : "";
}

}  // namespace

bool IsOnHub(const std::string& input) { return input.starts_with(hub::kScheme); }

Result<std::filesystem::path> Locate(const std::string& input, bool shows_progress, const std::stop_token& stop_token) {
  if (!IsOnHub(input)) {
    const std::string guess = GuessAddress(input);
    if (guess.empty() || client::IsTaken(input)) return input;
    return Fail(Reason::kFileMissing,
                Quoted(input) + " does not exist; for a model on the Hub, write " + Printable(guess));
  }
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
