#include "core/quantize/summarize.h"

#include <algorithm>

#include "core/base/text.h"

namespace whittle::quantize {
namespace {

const char* ReasonForFloats(const Weight& weight) {
  if (weight.is_kept()) return weight.kept_because;
  return weight.is_unreached ? "no measuring run has reached its branch; give inputs that do with --calibration"
                             : "quantizing it would take the error past --max-error";
}

QuantizedWeight EntryFor(const Weight& weight, Form form, const Scheme& scheme) {
  return {.name = Printable(weight.name),
          .node = Describe(*weight.sites.front().node),
          .elements = weight.matrix.tensor.count(),
          .bits = BitsOf(weight, form),
          .bytes = BytesOf(weight, form, scheme),
          .form = Describe(weight, form),
          .reason = form == Form::kFloat ? ReasonForFloats(weight) : ""};
}

}  // namespace

Quantization Summarize(const Plan& plan, const Forms& forms, const Sensitivity& sensitivity) {
  constexpr size_t kMaxEntries = 2000;
  Quantization summary;
  summary.kept_weights = static_cast<int>(std::ranges::count(forms, Form::kFloat));
  summary.int4_weights = static_cast<int>(std::ranges::count(forms, Form::kBlocks4));
  summary.int8_weights = static_cast<int>(forms.size()) - summary.kept_weights - summary.int4_weights;
  double total = 0;
  for (size_t number = 0; number < forms.size(); ++number) {
    const Weight& weight = plan.weights[number];
    const Form form = forms[number];
    QuantizedWeight entry = EntryFor(weight, form, plan.scheme);
    entry.error_share = sensitivity.SquaredError(number, form);
    total += entry.error_share;
    summary.input_bytes += BytesOf(weight, Form::kFloat, plan.scheme);
    summary.output_bytes += entry.bytes;
    if (form != Form::kFloat) summary.tied_weights += weight.copies - 1;
    if (summary.weights.size() < kMaxEntries) summary.weights.push_back(std::move(entry));
  }
  for (QuantizedWeight& entry : summary.weights) entry.error_share = total > 0 ? entry.error_share / total : 0;
  for (const InputGroup& group : plan.groups) {
    const auto has = [&](auto is_so) {
      return std::ranges::any_of(group.weights, [&](size_t each) { return is_so(forms[each]); });
    };
    if (!group.factors.empty() && has([](Form form) { return form != Form::kFloat; })) ++summary.smoothed_inputs;
    if (group.scales_rows && has([](Form form) { return form == Form::kDynamic8; })) ++summary.row_scaled_inputs;
  }
  return summary;
}

}  // namespace whittle::quantize
