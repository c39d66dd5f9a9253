#include "client/cli/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/base/text.h"

namespace whittle::cli {

std::string FormatSeconds(double seconds) {
  return seconds < 1 ? fmt::format("{:.1f} ms", seconds * 1000) : fmt::format("{:.2f} s", seconds);
}

std::string FormatChange(int64_t before, int64_t after) {
  if (before == after || before == 0) return "";
  return fmt::format("{:+.1f}%", 100 * static_cast<double>(after - before) / static_cast<double>(before));
}

std::string FormatError(double error) { return fmt::format("{:.2g}", error); }

int64_t TotalBytes(const v1::ModelSummary& model) {
  int64_t total = 0;
  for (const v1::File& file : model.files()) total += file.size_bytes();
  return total;
}

std::string VerdictWord(v1::Verdict verdict) {
  if (verdict == v1::VERDICT_PASSED) return "passed";
  return verdict == v1::VERDICT_FAILED ? "failed" : "not checked";
}

std::string ToleranceOf(const v1::OutputCheck& check) {
  if (check.relative_tolerance() == 0 && check.absolute_tolerance() == 0) return "none";
  return fmt::format("rtol {}, atol {}", FormatError(check.relative_tolerance()),
                     FormatError(check.absolute_tolerance()));
}

std::string Sentence(const v1::InterfaceChange& change) {
  const std::string subject = (change.input() ? "input " : "output ") + Quoted(change.name());
  const std::string before = Printable(change.before());
  const std::string after = Printable(change.after());
  switch (change.kind()) {
    case v1::InterfaceChange::KIND_ADDED:
      return fmt::format("{} is new, as {}", subject, after);
    case v1::InterfaceChange::KIND_REMOVED:
      return subject + " is gone";
    case v1::InterfaceChange::KIND_INFERABLE:
      return fmt::format("{} is still declared {}, but a runtime can now infer {}", subject, before, after);
    default:
      return fmt::format("{} is now {}, and was {}", subject, after, before);
  }
}

std::string OutcomeOf(const v1::Summary& summary) {
  if (summary.has_failure())
    return summary.verification().verdict() == v1::VERDICT_NOT_CHECKED ? "not checked, not written" : "failed";
  if (!summary.has_verification()) return "optimized";
  return summary.verification().verdict() == v1::VERDICT_PASSED ? "verified" : "not checked";
}

std::vector<OpChange> OpChanges(const v1::Summary& summary, size_t max, bool lists_unchanged) {
  std::map<std::string, OpChange> by_name;
  for (const auto& [name, count] : summary.input().op_counts()) by_name[name].before = count;
  for (const auto& [name, count] : summary.output().op_counts()) by_name[name].after = count;
  std::vector<OpChange> changes;
  for (const auto& [name, change] : by_name) {
    if (lists_unchanged || change.before != change.after)
      changes.push_back({Printable(name), change.before, change.after});
  }
  std::ranges::stable_sort(changes, std::greater(),
                           [](const OpChange& c) { return std::pair(std::abs(c.after - c.before), c.after); });
  if (changes.size() <= max) return changes;
  OpChange rest{.name = fmt::format("{} others", changes.size() - max + 1)};
  for (; changes.size() >= max; changes.pop_back()) {
    rest.before += changes.back().before;
    rest.after += changes.back().after;
  }
  changes.push_back(rest);
  return changes;
}

}  // namespace whittle::cli
