#include "client/cli/wording.h"

#include <fmt/ranges.h>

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

std::string TypeName(v1::Dtype dtype) {
  return dtype == v1::DTYPE_FP16 ? "float16" : dtype == v1::DTYPE_BF16 ? "bfloat16" : "float32";
}

std::string MetricOf(const v1::OutputError& output) {
  if (output.has_agreement()) return fmt::format("{:.4g}% agree", 100 * output.agreement());
  return output.metric() == v1::OutputError::METRIC_DIVERGENCE ? "root of the mean KL divergence" : "relative";
}

std::string ConditionsOf(const v1::Accuracy& accuracy) {
  return fmt::format("on {} of {} inputs, with every value rounded", Counted(accuracy.trials_size(), "set"),
                     accuracy.real_inputs() ? "given" : "made-up");
}

std::string Sentence(const v1::Conversion& conversion, v1::Dtype dtype) {
  const int products = conversion.converted_products() + conversion.kept_products();
  const std::string rescaled =
      conversion.rescaled_products() == 0 ? "" : fmt::format(" ({} rescaled)", conversion.rescaled_products());
  const std::string layers =
      fmt::format(", among them {} of {}{}", conversion.converted_products(), Counted(products, "product"), rescaled);
  return fmt::format("Converted {} of {} to {}{}, and added {}", conversion.converted_nodes(),
                     Counted(conversion.converted_nodes() + conversion.kept_nodes(), "node"), TypeName(dtype),
                     products == 0 ? "" : layers, Counted(conversion.added_casts(), "Cast"));
}

std::string Sentence(const v1::Quantization& quantization) {
  const int quantized = quantization.int4_weights() + quantization.int8_weights();
  const std::string widths =
      quantization.int4_weights() == 0 ? " to 8 bits"
      : quantization.int8_weights() == 0
          ? " to 4 bits"
          : fmt::format(", {} to 4 bits and {} to 8", quantization.int4_weights(), quantization.int8_weights());
  std::string counts =
      fmt::format("Quantized {} of {}", quantized, Counted(quantized + quantization.kept_weights(), "weight"));
  if (quantized == 0) return counts;
  return fmt::format("{}{}: {} became {}", counts, widths, FormatBytes(quantization.input_bytes()),
                     FormatBytes(quantization.output_bytes()));
}

std::string MeasuresOf(const v1::Quantization& quantization) {
  std::vector<std::string> parts;
  const auto add = [&](int count, std::string_view noun, std::string_view deed) {
    if (count > 0) parts.push_back(fmt::format("{} {}", Counted(count, noun), deed));
  };
  add(quantization.tied_weights(), "tied weight", "stored once");
  add(quantization.smoothed_inputs(), "input", "smoothed");
  add(quantization.row_scaled_inputs(), "input", "scaled by row");
  if (quantization.error_feedback()) parts.emplace_back("rounding errors carried on (GPTQ)");
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string MainErrorOf(const v1::Summary& summary) {
  if (!summary.has_accuracy()) return "-";
  return summary.accuracy().outputs().empty() ? "not measured" : FormatError(summary.accuracy().outputs(0).error());
}

std::vector<const v1::Summary*> ResultsOf(const v1::Summary& summary) {
  if (summary.variants().empty()) return {&summary};
  std::vector<const v1::Summary*> results;
  for (const v1::Summary& variant : summary.variants()) results.push_back(&variant);
  return results;
}

std::vector<RegionKind> KindsOfRegions(const v1::Conversion& conversion) {
  std::vector<RegionKind> kinds;
  for (const v1::KeptRegion& region : conversion.regions()) {
    const std::string reasons = fmt::to_string(fmt::join(region.reasons(), "; "));
    auto kind = std::ranges::find(kinds, reasons, &RegionKind::reasons);
    if (kind == kinds.end()) kind = kinds.insert(kind, {.reasons = reasons, .example_node = region.example_node()});
    ++kind->regions;
    kind->nodes += region.nodes();
    kind->products += region.products();
    kind->largest = std::max(kind->largest, region.largest());
  }
  std::ranges::stable_sort(kinds, std::greater(), &RegionKind::nodes);
  return kinds;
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
  const bool is_unchecked = summary.verification().verdict() == v1::VERDICT_NOT_CHECKED ||
                            summary.accuracy().verdict() == v1::VERDICT_NOT_CHECKED;
  if (summary.has_failure()) return is_unchecked ? "not checked, not written" : "failed";
  if (summary.quantization().int4_weights() + summary.quantization().int8_weights() > 0)
    return is_unchecked ? "quantized, not checked" : "quantized";
  if (summary.has_conversion()) return is_unchecked ? "converted, not checked" : "converted";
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
