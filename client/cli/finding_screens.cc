#include "client/cli/finding_screens.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "client/cli/table.h"
#include "client/cli/wording.h"
#include "core/base/text.h"
#include "rpc/durations.h"

namespace whittle::cli {
namespace {

// A language model has dozens of outputs, and a frozen one hundreds of inputs. The report has them all.
constexpr int kMaxRows = 8;

std::string More(int count, std::string_view noun) {
  return count > kMaxRows ? fmt::format("  and {}\n", Counted(count - kMaxRows, "more " + std::string(noun))) : "";
}

std::string RangeOf(double largest) { return largest > 0 ? fmt::format("{:.3g}", largest) : "-"; }

std::string RegionsScreen(const v1::Conversion& conversion) {
  if (conversion.regions().empty()) return "";
  std::string text = "What kept its type, and why:\n";
  for (const v1::KeptRegion& region : conversion.regions()) {
    const std::string products = region.products() == 0 ? "" : ", with " + Counted(region.products(), "product");
    const std::string range = region.largest() > 0 ? ", up to " + RangeOf(region.largest()) : "";
    text += fmt::format("{:>6}  {}\n        from {}{}{}\n", region.nodes(),
                        Printable(fmt::to_string(fmt::join(region.reasons(), "; ")), kMaxMessageLength),
                        Printable(region.example_node()), products, range);
  }
  return text + "\n";
}

std::string KeptWeightsScreen(const v1::Quantization& quantization) {
  if (quantization.kept_weights() == 0) return "";
  std::string text = "Which weights were not quantized, and why:\n";
  for (const v1::QuantizedWeight& weight : quantization.weights()) {
    if (!weight.reason().empty())
      text += fmt::format("  {} ({}): {}\n", Printable(weight.name()), FormatBytes(weight.bytes()),
                          Printable(weight.reason()));
  }
  return text + "\n";
}

}  // namespace

std::string QuantizationScreen(const v1::Summary& summary) {
  if (!summary.has_quantization()) return "";
  const std::string measures = MeasuresOf(summary.quantization());
  return Sentence(summary.quantization()) + "\n" + (measures.empty() ? "" : "  with " + measures + "\n");
}

std::string VariantsScreen(const v1::Summary& summary) {
  Table table("llrrrrl");
  table.Add({"variant", "file", "nodes", "size", "of input", "error"});
  const v1::Accuracy* measured = nullptr;
  for (const v1::Summary& variant : summary.variants()) {
    if (variant.has_failure()) {
      table.Add({Printable(variant.variant()), "(" + OutcomeOf(variant) + ")"});
      continue;
    }
    const int64_t bytes = TotalBytes(variant.output());
    const double percent = 100.0 * static_cast<double>(bytes) / static_cast<double>(TotalBytes(variant.input()));
    table.Add({Printable(variant.variant()), Printable(variant.output().files(0).name()),
               fmt::to_string(variant.output().size().nodes()), FormatBytes(bytes), fmt::format("{:.1f}%", percent),
               MainErrorOf(variant)});
    if (!variant.accuracy().outputs().empty()) measured = &variant.accuracy();
  }
  if (measured == nullptr) return table.ToString();
  return table.ToString() + fmt::format("The error is that of {} ({}), on {} inputs.\n",
                                        Quoted(measured->outputs(0).name()), MetricOf(measured->outputs(0)),
                                        measured->real_inputs() ? "the given" : "made-up");
}

std::string ConversionScreen(const v1::Summary& summary) {
  if (!summary.has_conversion()) return "";
  std::string text = Sentence(summary.conversion(), summary.options().dtype()) + "\n";
  const std::vector<RegionKind> kinds = KindsOfRegions(summary.conversion());
  if (kinds.empty()) return text;
  Table table("rrrl");
  table.Add({"  kept", "regions", "largest", "because"});
  for (const RegionKind& kind : kinds | std::views::take(kMaxRows))
    table.Add({fmt::to_string(kind.nodes), fmt::to_string(kind.regions), RangeOf(kind.largest),
               Printable(kind.reasons, kMaxMessageLength)});
  return text + table.ToString() + More(static_cast<int>(kinds.size()), "kind");
}

std::string AccuracyScreen(const v1::Summary& summary) {
  if (!summary.has_accuracy()) return "";
  const v1::Accuracy& accuracy = summary.accuracy();
  if (accuracy.outputs().empty()) return "Accuracy: " + VerdictWord(accuracy.verdict()) + "\n";
  std::string text =
      fmt::format("Accuracy: {} --max-error {:g}, {}\n", accuracy.verdict() == v1::VERDICT_PASSED ? "within" : "past",
                  accuracy.max_error(), ConditionsOf(accuracy));
  std::vector<v1::OutputError> outputs(std::from_range, accuracy.outputs());
  // The first is the one that users came for.
  std::ranges::stable_sort(outputs.begin() + 1, outputs.end(), std::greater(), &v1::OutputError::error);
  Table table("lrl");
  table.Add({"  output", "error"});
  for (const v1::OutputError& output : outputs | std::views::take(kMaxRows))
    table.Add({"  " + Printable(output.name(), 60), FormatError(output.error()), MetricOf(output)});
  text += table.ToString() + More(accuracy.outputs_size(), "output");
  if (accuracy.first_overflow().empty()) return text;
  return text + fmt::format("  The first to overflow is {}, at {:.3g}\n",
                            Printable(accuracy.first_overflow(), kMaxMessageLength), accuracy.overflow_magnitude());
}

std::string VerificationScreen(const v1::Summary& summary) {
  if (!summary.has_verification()) return "";
  const v1::Verification& verification = summary.verification();
  std::string text = (summary.has_conversion() || summary.has_quantization() || summary.has_accuracy()
                          ? "Verification before the conversion: "
                          : "Verification: ") +
                     VerdictWord(verification.verdict());
  if (verification.outputs().empty()) return text + "\n";
  text += fmt::format(", on {} of inputs in ONNX Runtime {} ({})\n", Counted(verification.trials_size(), "set"),
                      Printable(verification.runtime_version()), FormatSeconds(SecondsOf(verification.duration())));
  std::vector<v1::OutputCheck> checks(std::from_range, verification.outputs());
  std::ranges::stable_sort(checks, std::greater(), [](const v1::OutputCheck& check) {
    return std::pair(check.verdict() != v1::VERDICT_PASSED, check.largest_error());
  });
  Table table("lrll");
  table.Add({"  output", "largest error", "tolerance"});
  for (const v1::OutputCheck& check : checks | std::views::take(kMaxRows)) {
    table.Add({"  " + Printable(check.name(), 60), FormatError(check.largest_error()), ToleranceOf(check),
               check.verdict() == v1::VERDICT_PASSED ? Printable(check.remark()) : VerdictWord(check.verdict())});
  }
  return text + table.ToString() + More(verification.outputs_size(), "output");
}

std::string InterfaceScreen(const v1::Summary& summary) {
  if (summary.interface_changes().empty()) return "";
  std::string text = "Interface changes:\n";
  for (const v1::InterfaceChange& change : summary.interface_changes() | std::views::take(kMaxRows))
    text += "  " + Sentence(change) + "\n";
  return text + More(summary.interface_changes_size(), "change");
}

std::string ExplanationScreen(const v1::Summary& summary) {
  std::string text = KeptWeightsScreen(summary.quantization()) + RegionsScreen(summary.conversion());
  if (summary.explanations().empty()) return text + "No rule found a node that it had to leave.\n";
  text += "What stayed, and why:\n";
  for (const v1::Explanation& each : summary.explanations()) {
    const std::string advice = each.flag().empty() ? "" : "; see " + Printable(each.flag());
    const std::string rule = each.rule_name().empty() ? "" : Printable(each.rule_name()) + ", ";
    text += fmt::format("{:>6}  {}{}\n        {}as at {}\n", each.count(), Printable(each.reason(), kMaxMessageLength),
                        advice, rule, Printable(each.example_node()));
  }
  return text;
}

std::string FolderScreen(const v1::FolderReport& report) {
  Table table("llrrrr");
  table.Add({"model", "outcome", "nodes", "after", "bytes", "after"});
  for (const v1::FolderEntry& model : report.models()) {
    for (const v1::Summary* result : ResultsOf(model.summary())) {
      const v1::Summary& summary = *result;
      std::vector<std::string> row = {
          Printable(model.path()) + (summary.variant().empty() ? "" : " as " + Printable(summary.variant())),
          OutcomeOf(summary)};
      if (!summary.has_failure()) {
        row.append_range(
            std::array{fmt::to_string(summary.input().size().nodes()), fmt::to_string(summary.output().size().nodes()),
                       FormatBytes(TotalBytes(summary.input())), FormatBytes(TotalBytes(summary.output()))});
      }
      table.Add(std::move(row));
    }
  }
  return table.ToString();
}

}  // namespace whittle::cli
