#include "client/cli/html_report.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "client/cli/html.h"
#include "client/cli/html_precision.h"
#include "client/cli/wording.h"
#include "core/base/text.h"
#include "rpc/durations.h"

namespace whittle::cli {
namespace {

Html Banner(const v1::Summary& summary) {
  const v1::Verification& verification = summary.verification();
  const auto banner = [](std::string_view kind, std::string_view headline, std::string_view detail) {
    return Tag("p", Tag("strong", headline) + Html(" ") + Html(detail), "banner " + std::string(kind));
  };
  const v1::Accuracy& accuracy = summary.accuracy();
  if (summary.has_failure()) {
    const bool is_by_verification = summary.has_verification() && verification.verdict() != v1::VERDICT_PASSED;
    return banner("failed",
                  is_by_verification ? "Verification: " + VerdictWord(verification.verdict()) + "." : "Failed.",
                  summary.failure().message());
  }
  if (accuracy.verdict() == v1::VERDICT_NOT_CHECKED)
    return banner("unchecked", "Converted, not measured.", accuracy.reason());
  if (summary.has_accuracy()) {
    return banner("passed", "Accuracy: passed.",
                  fmt::format("No output's error is above {:g}, {}.", accuracy.max_error(), ConditionsOf(accuracy)));
  }
  if (!summary.has_verification())
    return banner("plain", "Optimized, not verified.", "--verify compares the answers of both models.");
  if (verification.verdict() != v1::VERDICT_PASSED)
    return banner("unchecked", "Verification: not checked.", verification.reason());
  return banner("passed", "Verification: passed.",
                fmt::format("{} gave the same answers on {} of inputs in ONNX Runtime {}.",
                            summary.output().files().empty() ? "The result" : summary.output().files(0).name(),
                            Counted(verification.trials_size(), "set"), verification.runtime_version()));
}

Html Figures(const v1::Summary& summary) {
  const auto figure = [](std::string_view label, const std::string& value) {
    return Tag("div", Tag("b", value) + Html(label));
  };
  const int nodes = summary.input().size().nodes();
  const int nodes_left = summary.output().size().nodes();
  const int64_t bytes = TotalBytes(summary.input());
  const int64_t bytes_left = TotalBytes(summary.output());
  const double seconds = SecondsOf(summary.import_duration()) + SecondsOf(summary.optimize_duration()) +
                         SecondsOf(summary.export_duration());
  return Tag(
      "div",
      figure("nodes " + FormatChange(nodes, nodes_left), fmt::format("{} → {}", nodes, nodes_left)) +
          figure("size " + FormatChange(bytes, bytes_left), FormatBytes(bytes) + " → " + FormatBytes(bytes_left)) +
          figure("to optimize", FormatSeconds(seconds)),
      "figures");
}

Html Operators(const v1::Summary& summary) {
  constexpr size_t kMaxOperators = 16;
  const std::vector<OpChange> changes = OpChanges(summary, kMaxOperators, /*lists_unchanged=*/true);
  int largest = 0;
  for (const OpChange& change : changes) largest = std::max({largest, change.before, change.after});
  HtmlTable table("lrrb", {"operator", "before", "after", ""});
  for (const auto& [name, before, after] : changes) {
    table.Add({Html(name), Html(fmt::to_string(before)), Html(fmt::to_string(after)),
               Bar("before", before, largest) + Bar("after", after, largest)});
  }
  return Section("Operators", table.ToHtml());
}

Html Passes(const v1::Summary& summary) {
  int max_nodes = 0;
  double longest = 0;
  for (const v1::PassTotal& pass : summary.passes()) {
    max_nodes = std::max(max_nodes, pass.nodes_removed());
    longest = std::max(longest, SecondsOf(pass.duration()));
  }
  HtmlTable table("lrbrb", {"pass", "removed", "", "time", ""});
  for (const v1::PassTotal& pass : summary.passes()) {
    const double seconds = SecondsOf(pass.duration());
    table.Add({Html(pass.pass_name()), Html(fmt::to_string(pass.nodes_removed())),
               Bar("after", pass.nodes_removed(), max_nodes), Html(FormatSeconds(seconds)),
               Bar("time", seconds, longest)});
  }
  return Section("Nodes and time by pass", table.ToHtml());
}

Html Answers(const v1::Verification& verification) {
  if (verification.outputs().empty()) return {};
  HtmlTable table("llrll", {"output", "verdict", "largest error", "tolerance", ""});
  for (const v1::OutputCheck& check : verification.outputs()) {
    table.Add({Html(check.name()), Html(VerdictWord(check.verdict())), Html(FormatError(check.largest_error())),
               Html(ToleranceOf(check)), Html(check.remark())});
  }
  return Section("Answers",
                 table.ToHtml() + Tag("p", fmt::format("Inputs: {}", fmt::join(verification.trials(), "; ")), "note"));
}

Html Interface(const v1::Summary& summary) {
  Html items;
  for (const v1::InterfaceChange& change : summary.interface_changes()) items += Tag("li", Sentence(change));
  return Section("Interface changes", items.empty() ? Tag("p", "None.") : Tag("ul", items));
}

Html Warnings(const v1::Summary& summary) {
  Html items;
  for (const v1::Warning& warning : summary.warnings())
    items += Tag("li", Tag("code", warning.code()) + Html(" " + warning.message()));
  return items.empty() ? Html() : Section("Warnings", Tag("ul", items));
}

Html Explanations(const v1::Summary& summary) {
  HtmlTable table("rlll", {"places", "reason", "flag", "example"});
  for (const v1::Explanation& each : summary.explanations()) {
    table.Add({Html(fmt::to_string(each.count())), Html(each.reason()) + Tag("span", " " + each.rule_name(), "note"),
               Tag("code", each.flag()), Html(each.example_node())});
  }
  return Section("What stayed, and why", summary.explanations().empty()
                                             ? Tag("p", "No rule found a node that it had to leave.")
                                             : table.ToHtml());
}

Html Body(const v1::Summary& summary);

Html Variants(const v1::Summary& summary) {
  HtmlTable table("llrrb", {"variant", "outcome", "error", "size", ""});
  Html details;
  for (const v1::Summary& variant : summary.variants()) {
    const int64_t bytes = variant.has_failure() ? 0 : TotalBytes(variant.output());
    table.Add(
        {Html(variant.variant()), Html(OutcomeOf(variant)), Html(MainErrorOf(variant)),
         Html(bytes == 0 ? "" : FormatBytes(bytes)),
         Bar("after", static_cast<double>(bytes), static_cast<double>(std::max(bytes, TotalBytes(summary.input()))))});
    details += Tag("h2", variant.variant()) + Body(variant);
  }
  return Section("Variants", table.ToHtml()) + details;
}

Html Body(const v1::Summary& summary) {
  if (!summary.variants().empty()) return Variants(summary);
  const Html head = Banner(summary) + Warnings(summary);
  // A job that failed early has nothing more, and nor has `whittle verify`.
  if (!summary.has_optimize_duration() || summary.output().files().empty())
    return head + Answers(summary.verification()) + AccuracySection(summary.accuracy());
  return head + Figures(summary) + Tag("div", Operators(summary) + Passes(summary), "columns") +
         AccuracySection(summary.accuracy()) + QuantizationSection(summary) + ConversionSections(summary) +
         Answers(summary.verification()) + Interface(summary) + Explanations(summary);
}

}  // namespace

std::string ToHtml(const v1::Summary& summary) {
  const std::string name = summary.input().files().empty() ? "Whittle report" : summary.input().files(0).name();
  return Page(name, Body(summary) + Tag("footer", "Whittle " + summary.version()));
}

std::string ToHtml(const v1::FolderReport& report) {
  HtmlTable table("llrr", {"model", "outcome", "nodes", "after"});
  Html details = report.has_failure() ? Tag("p", report.failure().message(), "banner failed") : Html();
  for (const v1::FolderEntry& model : report.models()) {
    for (const v1::Summary* result : ResultsOf(model.summary())) {
      const auto nodes = [&](const v1::ModelSummary& side) {
        return Html(result->has_failure() || !side.has_size() ? "" : fmt::to_string(side.size().nodes()));
      };
      table.Add({Html(model.path() + (result->variant().empty() ? "" : " as " + result->variant())),
                 Html(OutcomeOf(*result)), nodes(result->input()), nodes(result->output())});
    }
    details += Tag("h2", model.path()) + Body(model.summary());
  }
  for (const v1::FolderEntry& file : report.uncopied_files())
    details += Tag("h2", file.path()) + Banner(file.summary());
  return Page(Counted(report.models_size(), "model"), table.ToHtml() + details);
}

}  // namespace whittle::cli
