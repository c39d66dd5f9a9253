#include "client/hub/address.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "core/base/text.h"

namespace whittle::hub {
namespace {

// The cache joins names with two hyphens.
bool IsName(std::string_view name) {
  const auto is_allowed = [](char each) { return absl::ascii_isalnum(each) || std::string_view("-_.").contains(each); };
  return IsPlainPath(name) && std::ranges::all_of(name, is_allowed) && !name.contains("--");
}

}  // namespace

bool IsPlainPath(std::string_view path) {
  const std::vector<std::string_view> steps = absl::StrSplit(path, '/');
  return !path.contains('\0') &&
         std::ranges::none_of(steps, [](std::string_view step) { return step.empty() || step == "." || step == ".."; });
}

Result<Address> Address::Parse(std::string_view text) {
  const auto malformed = [&] {
    return Fail(Reason::kOptionInvalid,
                Quoted(text) + " is no address on the Hub; write it as hf://OWNER/NAME[@REVISION][/PATH]");
  };
  Address address;
  std::vector<std::string> steps = absl::StrSplit(absl::StripPrefix(text, kScheme), '/', absl::SkipEmpty());
  if (steps.size() > 2 && (steps[0] == "models" || steps[0] == "datasets" || steps[0] == "spaces")) {
    address.kind = steps[0];
    steps.erase(steps.begin());
  }
  if (steps.size() < 2) return malformed();
  const std::vector<std::string> name = absl::StrSplit(steps[1], absl::MaxSplits('@', 1));
  if (name.size() == 2) address.revision = absl::StrReplaceAll(name[1], {{"%2F", "/"}, {"%2f", "/"}});
  auto rest = steps.begin() + 2;
  // The Hub's own references need no escaping.
  if (address.revision == "refs" && steps.size() >= 4 && (steps[2] == "pr" || steps[2] == "convert")) {
    address.revision = fmt::format("refs/{}/{}", steps[2], steps[3]);
    rest += 2;
  }
  address.repository = steps[0] + "/" + name[0];
  address.path = fmt::to_string(fmt::join(rest, steps.end(), "/"));
  if (!IsName(steps[0]) || !IsName(name[0]) || !IsPlainPath(address.revision) ||
      !(address.path.empty() || IsPlainPath(address.path)))
    return malformed();
  return address;
}

}  // namespace whittle::hub
