#include "client/cli/screens.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "client/cli/table.h"
#include "client/cli/wording.h"
#include "core/api/refusal.h"
#include "core/base/text.h"
#include "rpc/durations.h"
#include "rpc/flags.h"
#include "rpc/sandbox_parts.h"

namespace whittle::cli {
namespace {

std::string Sizes(const v1::Summary& summary) {
  constexpr size_t kMaxOperators = 10;
  const int nodes_before = summary.input().size().nodes();
  const int nodes_after = summary.output().size().nodes();
  const int64_t bytes_before = TotalBytes(summary.input());
  const int64_t bytes_after = TotalBytes(summary.output());
  Table table("lrrr");
  table.Add({"", "before", "after"});
  table.Add({"bytes", FormatBytes(bytes_before), FormatBytes(bytes_after), FormatChange(bytes_before, bytes_after)});
  table.Add(
      {"nodes", fmt::to_string(nodes_before), fmt::to_string(nodes_after), FormatChange(nodes_before, nodes_after)});

  for (const auto& [name, before, after] : OpChanges(summary, kMaxOperators, /*lists_unchanged=*/false)) {
    table.Add({"  " + name, fmt::to_string(before), fmt::to_string(after), fmt::format("{:+}", after - before)});
  }
  return table.ToString();
}

// The busiest few, so that the line fits.
std::string BusiestRules(const v1::PassTotal& pass) {
  constexpr size_t kMaxRules = 2;
  std::vector<v1::RuleStatistics> rules(pass.rules().begin(), pass.rules().end());
  std::erase_if(rules, [](const v1::RuleStatistics& rule) { return rule.applied() == 0; });
  std::ranges::stable_sort(rules, std::greater(), &v1::RuleStatistics::applied);
  std::vector<std::string> texts;
  for (const v1::RuleStatistics& rule : rules)
    texts.push_back(fmt::format("{} {}", Printable(rule.rule_name()), rule.applied()));
  if (texts.size() > kMaxRules) {
    texts.resize(kMaxRules);
    texts.push_back(fmt::format("{} more", rules.size() - kMaxRules));
  }
  return fmt::to_string(fmt::join(texts, ", "));
}

// A pass that all variants share has its row once, as the first that has it reports it.
std::string Passes(const v1::Summary& summary) {
  Table table("lrrl");
  table.Add({"pass", "time", "nodes", "rules applied"});
  std::set<std::string> shown;
  for (const v1::Summary* result : ResultsOf(summary)) {
    for (const v1::PassTotal& pass : result->passes()) {
      const bool is_own =
          !result->variant().empty() && (pass.pass_name() == "quantize" || pass.pass_name() == "convert");
      const std::string name = Printable(pass.pass_name() + (is_own ? " " + result->variant() : ""));
      const std::string nodes = pass.nodes_removed() == 0 ? "0" : fmt::format("{:+}", -pass.nodes_removed());
      if (shown.insert(name).second)
        table.Add({name, FormatSeconds(SecondsOf(pass.duration())), nodes, BusiestRules(pass)});
    }
  }
  return table.ToString();
}

// Several rules may decline one node, so this is the count of the rule that declined most.
int CountHeldBack(const v1::Summary& summary, Remedy remedy) {
  int max = 0;
  for (const v1::Explanation& explanation : summary.explanations()) {
    if (explanation.flag() == FlagOf(remedy)) max = std::max(max, explanation.count());
  }
  return max;
}

std::string Folds(const v1::Summary& summary) {
  std::string text;
  for (const v1::FoldStatistics& fold : summary.folds()) {
    const std::string place = fold.backend() == "opencl" ? "on OpenCL device " + Quoted(fold.device_name())
                              : fold.backend() == "cpu"  ? "on the CPU"
                                                         : "in ONNX Runtime";
    text += fmt::format("Evaluated {} ({}) in {} {}\n", Counted(fold.nodes(), "node"), FormatBytes(fold.bytes()),
                        FormatSeconds(SecondsOf(fold.duration())), place);
  }
  if (const int held_back = CountHeldBack(summary, Remedy::kMaxGrowth); held_back > 0) {
    text += fmt::format("Kept {} that a higher --max-growth than {} would fold\n", Counted(held_back, "node"),
                        FormatBytes(summary.options().max_growth_bytes()));
  }
  if (const int held_back = CountHeldBack(summary, Remedy::kFreezeInitializers); held_back > 0) {
    text += fmt::format("Kept {} that --freeze-initializers would fold: the model lists initializers as inputs\n",
                        Counted(held_back, "node"));
  }
  return text;
}

std::string DevicesOfVariants(const v1::Summary& summary) {
  std::set<std::string> devices;
  for (const v1::Summary& variant : summary.variants()) {
    for (const v1::FoldStatistics& fold : variant.folds()) {
      if (fold.backend() == "opencl") devices.insert(Quoted(fold.device_name()));
    }
  }
  return devices.empty() ? "" : fmt::format("Computed the weights on OpenCL device {}\n", fmt::join(devices, " and "));
}

std::string LimitsTable(const v1::Limits& limits) {
  const auto time = [](const google::protobuf::Duration& duration) {
    return FormatDuration(std::chrono::milliseconds(std::llround(SecondsOf(duration) * 1000)));
  };
  Table table("lr");
  table.Add({"--workers", fmt::to_string(limits.workers())});
  table.Add({"--queue-length", fmt::to_string(limits.queue_length())});
  table.Add({"--jobs-per-caller", fmt::to_string(limits.jobs_per_caller())});
  table.Add({"--max-upload", FormatBytes(limits.upload_bytes())});
  table.Add({"--max-files", fmt::to_string(limits.files())});
  table.Add({"--max-inline", FormatBytes(limits.inline_bytes())});
  table.Add({"--max-inline-total", FormatBytes(limits.inline_total_bytes())});
  table.Add({"--max-nodes", fmt::to_string(limits.nodes())});
  table.Add({"--max-nesting", fmt::to_string(limits.nesting())});
  table.Add({"--max-spool", FormatBytes(limits.spool_bytes())});
  table.Add({"--job-timeout", time(limits.job_time())});
  table.Add({"--job-memory", FormatBytes(limits.job_memory_bytes())});
  table.Add({"--upload-stall", time(limits.upload_stall())});
  table.Add({"--download-stall", time(limits.download_stall())});
  table.Add({"--drain-timeout", time(limits.drain_time())});
  return table.ToString();
}

}  // namespace

std::string SummaryScreen(const v1::Summary& summary) {
  return summary.variants().empty() ? Sizes(summary) + "\n" + Passes(summary) : Passes(summary);
}

std::string ClosingLines(const v1::Summary& summary, const std::string& output, Duration elapsed) {
  const auto& files = summary.output().files();
  const std::string data = files.size() <= 1   ? ""
                           : files.size() == 2 ? ", with " + Printable(files[1].name()) + " beside it,"
                                               : ", with " + Counted(files.size() - 1, "data file") + " beside it,";
  const std::string outcome = summary.options().dry_run() ? "A dry run: wrote nothing,"
                                                          : "Wrote " + Printable(output, kMaxMessageLength) + data;
  return fmt::format("{}{}{} in {}\n", Folds(summary), DevicesOfVariants(summary), outcome,
                     FormatSeconds(SecondsOf(elapsed)));
}

std::string ClosingLines(const v1::FolderReport& report, const client::Request& request, Duration elapsed) {
  const std::string time = FormatSeconds(SecondsOf(elapsed));
  if (request.options.dry_run()) return fmt::format("A dry run: wrote nothing, in {}\n", time);
  int64_t results = 0;
  for (const v1::FolderEntry& model : report.models())
    results += std::ranges::count(ResultsOf(model.summary()), false, &v1::Summary::has_failure);
  const std::string output = Printable(request.output.string(), kMaxMessageLength);
  std::string text = request.is_in_place
                         ? fmt::format("Replaced {} in {}, in {}\n", Counted(results, "model"), output, time)
                         : fmt::format("Wrote {} to {}, in {}\n", Counted(results, "new model"), output, time);
  const auto add = [&](std::string_view verb, const auto& paths) {
    if (!paths.empty())
      text += fmt::format("{}: {}\n", verb, Printable(fmt::to_string(fmt::join(paths, ", ")), kMaxMessageLength));
  };
  add("Copied, not optimized", report.copied_models());
  add("Updated for the variants", report.edited_files());
  const int others = report.copied_files() - report.copied_models_size() - report.edited_files_size();
  return others == 0 ? text : text + fmt::format("Copied {}\n", Counted(others, "other file"));
}

std::string RewritesScreen(const v1::GetCapabilitiesResponse& capabilities) {
  Table table("ll");
  for (const v1::Rewrite& rewrite : capabilities.rewrites()) {
    const std::string name = rewrite.rule_name().empty() ? rewrite.pass_name() : "  " + rewrite.rule_name();
    table.Add({Printable(name), Printable(rewrite.description())});
  }
  return table.ToString();
}

std::string StatusScreen(const std::string& server, const v1::GetCapabilitiesResponse& capabilities) {
  Table table("ll");
  table.Add({"server", Printable(server)});
  table.Add({"version", Printable(capabilities.version())});
  table.Add({"default device", ToFlagValue(capabilities.default_device())});
  for (const v1::OpenClDevice& device : capabilities.devices()) {
    table.Add({"OpenCL device", Printable(device.name()) + (device.gpu() ? " (GPU)" : " (no GPU)")});
  }
  if (capabilities.devices().empty()) table.Add({"OpenCL device", "none"});
  table.Add({"verification", capabilities.requires_verification() ? "of every job" : "on request"});
  table.Add({"sandbox", Describe(capabilities.sandbox())});
  return table.ToString() + "\n" + LimitsTable(capabilities.limits());
}

}  // namespace whittle::cli
