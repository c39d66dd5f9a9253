#include "core/quantize/summarize.h"

#include <algorithm>

#include "core/base/text.h"

namespace whittle::quantize {
namespace {

QuantizedWeight EntryFor(const Weight& weight, Form form, const Scheme& scheme) {
  const char* reason = weight.is_kept() ? weight.kept_because : "quantizing it would take the error past --max-error";
  return {.name = Printable(weight.name),
          .elements = weight.matrix.tensor.count(),
          .bits = BitsOf(weight, form),
          .bytes = BytesOf(weight, form, scheme),
          .form = Describe(weight, form),
          .reason = form == Form::kFloat ? reason : ""};
}

}  // namespace

Quantization Summarize(const Plan& plan, const Forms& forms, const Sensitivity& sensitivity) {
  constexpr size_t kMaxEntries = 2000;
  Quantization summary;
  double total = 0;
  for (size_t number = 0; number < forms.size(); ++number) {
    const Weight& weight = plan.weights[number];
    const Form form = forms[number];
    QuantizedWeight entry = EntryFor(weight, form, plan.scheme);
    total += entry.error_share = sensitivity.SquaredError(number, form);
    ++(form == Form::kFloat ? summary.kept_weights : entry.bits == 4 ? summary.int4_weights : summary.int8_weights);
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
