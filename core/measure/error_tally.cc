#include "core/measure/error_tally.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <ranges>

#include "core/base/text.h"
#include "core/tensor/numbers.h"

namespace whittle::measure {
namespace {

using Metric = OutputError::Metric;
using Ratio = ErrorTally::Ratio;

constexpr Ratio kUnbounded = {.part = std::numeric_limits<double>::infinity(), .whole = 1};

Metric MetricFor(const std::string& name, const Tensor& tensor) {
  if (tensor.dtype() != DType::kFloat && tensor.dtype() != DType::kDouble) return Metric::kDisagreement;
  // An offset that all logits share changes no prediction, and would hide the errors that do.
  const bool holds_logits = name == "logits" && tensor.shape().size() == 3 && tensor.shape().back() > 1;
  return holds_logits ? Metric::kDivergence : Metric::kRelative;
}

double RealAt(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() != DType::kFloat) return static_cast<double>(NumberAt(tensor, index));
  float value = 0;
  std::memcpy(&value, tensor.bytes().view().data() + index * sizeof(float), sizeof(float));
  return value;
}

bool AreFiniteOrAlike(double wanted, double got) {
  return (std::isfinite(wanted) && std::isfinite(got)) || wanted == got || (std::isnan(wanted) && std::isnan(got));
}

// What a mask leaves behind would hide the errors of all other elements.
bool AreBothMasked(double wanted, double got) {
  constexpr double kMaskedBelow = -1e8;
  constexpr double kRounding = 0.01;
  return wanted <= kMaskedBelow && std::abs(got - wanted) <= -wanted * kRounding;
}

Ratio SquaredDistance(const Tensor& wanted, const Tensor& got) {
  Ratio ratio;
  for (int64_t i = 0; i < wanted.count(); ++i) {
    const double want = RealAt(wanted, i);
    const double have = RealAt(got, i);
    if (!AreFiniteOrAlike(want, have)) return kUnbounded;
    if (!std::isfinite(want) || AreBothMasked(want, have)) continue;
    ratio.part += (have - want) * (have - want);
    ratio.whole += want * want;
  }
  return ratio;
}

double LogSumExp(std::span<const double> logits) {
  const double largest = std::ranges::max(logits);
  double sum = 0;
  for (const double logit : logits) sum += std::exp(logit - largest);
  return largest + std::log(sum);
}

// Of the finite logits of one position.
double Divergence(std::span<const double> wanted, std::span<const double> got) {
  const double wanted_total = LogSumExp(wanted);
  const double got_total = LogSumExp(got);
  double divergence = 0;
  for (const auto [want, have] : std::views::zip(wanted, got))
    divergence += std::exp(want - wanted_total) * ((want - wanted_total) - (have - got_total));
  return std::max(divergence, 0.0);
}

Ratio SummedDivergence(const Tensor& wanted, const Tensor& got) {
  const int64_t width = wanted.shape().back();
  Ratio ratio;
  std::vector<double> wanted_row;
  std::vector<double> got_row;
  for (int64_t start = 0; start < wanted.count(); start += width) {
    wanted_row.clear();
    got_row.clear();
    for (int64_t i = start; i < start + width; ++i) {
      const double want = RealAt(wanted, i);
      const double have = RealAt(got, i);
      if (!AreFiniteOrAlike(want, have)) return kUnbounded;
      if (!std::isfinite(want)) continue;
      wanted_row.push_back(want);
      got_row.push_back(have);
    }
    if (wanted_row.empty()) continue;
    ratio.part += Divergence(wanted_row, got_row);
    ++ratio.whole;
  }
  return ratio;
}

// A list of choices may have another length. What one side lacks then differs.
Ratio Disagreement(const Tensor& wanted, const Tensor& got) {
  const auto agrees = [&](int64_t i) {
    if (wanted.dtype() == DType::kString) return wanted.strings()[i] == got.strings()[i];
    return HoldsNumbers(wanted.dtype()) && NumberAt(wanted, i) == NumberAt(got, i);
  };
  const auto count = static_cast<double>(std::max(wanted.count(), got.count()));
  if (wanted.dtype() != DType::kString && wanted.bytes().view() == got.bytes().view()) return {.whole = count};
  const auto same = std::ranges::count_if(std::views::iota(int64_t{0}, std::min(wanted.count(), got.count())), agrees);
  return {.part = count - static_cast<double>(same), .whole = count};
}

Ratio Compare(Metric metric, const Tensor& wanted, const Tensor& got) {
  if (wanted.dtype() != got.dtype()) return kUnbounded;
  if (metric == Metric::kDisagreement) return Disagreement(wanted, got);
  if (wanted.shape() != got.shape()) return kUnbounded;
  return metric == Metric::kDivergence ? SummedDivergence(wanted, got) : SquaredDistance(wanted, got);
}

}  // namespace

void ErrorTally::AddTrial(const runtime::OutputValue& wanted, const runtime::OutputValue& got) {
  Ratio trial = wanted.size() == got.size() ? Ratio() : kUnbounded;
  int64_t count = 0;
  for (const auto& [want, have] : std::views::zip(wanted, got)) {
    const Metric metric = MetricFor(name_, want);
    // A map comes as its keys and its values. The keys are not chosen from floats.
    if (metric == Metric::kDisagreement && wanted.size() > 1 && MetricFor(name_, wanted.back()) != metric) continue;
    metric_ = metric;
    const Ratio ratio = Compare(metric, want, have);
    trial = {.part = trial.part + ratio.part, .whole = trial.whole + ratio.whole};
    count += want.count();
  }
  pooled_ = {.part = pooled_.part + trial.part, .whole = pooled_.whole + trial.whole};
  // A few numbers can all be near zero by chance, so they count only together with those of the other trials.
  constexpr int64_t kEnoughElements = 8;
  if (count >= kEnoughElements && metric_ != Metric::kDisagreement) worst_ = std::max(worst_, ErrorOf(trial));
}

double ErrorTally::ErrorOf(const Ratio& ratio) const {
  if (ratio.part == 0) return 0;
  if (std::isinf(ratio.part)) return metric_ == Metric::kDisagreement ? 1 : ratio.part;
  return metric_ == Metric::kDisagreement ? ratio.part / ratio.whole : std::sqrt(ratio.part / ratio.whole);
}

OutputError ErrorTally::Total() const {
  return {.name = Printable(name_), .metric = metric_, .error = std::max(worst_, ErrorOf(pooled_))};
}

}  // namespace whittle::measure
