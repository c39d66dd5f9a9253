#include "client/cli/diagnostics.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "client/cli/wording.h"
#include "client/directory/directory.h"
#include "core/base/text.h"
#include "rpc/convert.h"

namespace whittle::cli {

// Variants repeat those of the work that they share.
void PrintWarnings(const v1::Summary& summary, const std::string& prefix) {
  std::vector<std::pair<std::string, std::vector<std::string>>> warned;
  if (!summary.variants().empty()) {
    for (const v1::Warning& warning : summary.warnings())
      fmt::println(stderr, "whittle: warning: {}{}", prefix, Printable(warning.message(), kMaxMessageLength));
  }
  for (const v1::Summary* result : ResultsOf(summary)) {
    for (const v1::Warning& warning : result->warnings()) {
      auto same = std::ranges::find(warned, warning.message(), [](const auto& each) { return each.first; });
      if (same == warned.end() || result->variant().empty())
        same = warned.insert(warned.end(), {warning.message(), {}});
      same->second.push_back(result->variant());
    }
  }
  for (const auto& [message, variants] : warned) {
    const bool is_of_some = std::ssize(variants) < summary.variants_size();
    fmt::println(stderr, "whittle: warning: {}{}{}", prefix,
                 is_of_some ? Printable(fmt::format("{}: ", fmt::join(variants, ", "))) : "",
                 Printable(message, kMaxMessageLength));
  }
}

std::vector<v1::Failure> PrintFailures(const v1::Summary& summary, const std::string& prefix) {
  std::vector<v1::Failure> failures;
  for (const v1::Summary* result : ResultsOf(summary)) {
    if (!result->has_failure()) continue;
    fmt::println(stderr, "whittle: {}{}{}", prefix,
                 result->variant().empty() ? "" : Printable(result->variant()) + ": ",
                 Printable(result->failure().message(), kMaxMessageLength));
    failures.push_back(result->failure());
  }
  return failures;
}

Result<> PrintDiagnostics(const v1::FolderReport& report, const std::string& consequence) {
  std::vector<v1::Failure> failed;
  for (const auto* entries : {&report.models(), &report.uncopied_files()}) {
    for (const v1::FolderEntry& entry : *entries) {
      PrintWarnings(entry.summary(), entry.path() + ": ");
      failed.append_range(PrintFailures(entry.summary(), entry.path() + ": "));
    }
  }
  if (failed.empty()) return {};
  // A script that puts up with a known bad model must still hear of a wrong flag or token.
  std::ranges::stable_partition(failed, std::not_fn(client::IsFaultOfModel));
  return Fail(FromProto(failed.front()).reason,
              fmt::format("{} failed, as said above; {}", Counted(std::ssize(failed), "file"), consequence));
}

}  // namespace whittle::cli
