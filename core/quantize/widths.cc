#include "core/quantize/widths.h"

#include <algorithm>
#include <limits>

namespace whittle::quantize {
namespace {

// One weight's step to its next finer form.
struct Upgrade {
  size_t weight;
  Form form;
  int64_t bytes;
  double worth;  // The squared error that it removes, for each byte.
};

// The best first. A weight's own are in their order.
std::vector<Upgrade> RankUpgrades(const Plan& plan, const Sensitivity& sensitivity) {
  std::vector<Upgrade> upgrades;
  for (size_t number = 0; number < plan.weights.size(); ++number) {
    const Weight& weight = plan.weights[number];
    const std::vector<Form> forms = FormsFor(weight, plan.scheme);
    double worth = std::numeric_limits<double>::infinity();
    for (size_t i = 1; i < forms.size(); ++i) {
      const int64_t bytes = BytesOf(weight, forms[i], plan.scheme) - BytesOf(weight, forms[i - 1], plan.scheme);
      // Giving up integer products costs no bytes, but it costs time.
      const int64_t price = std::max(bytes, weight.matrix.tensor.count() / 8);
      const double gain = sensitivity.SquaredError(number, forms[i - 1]) - sensitivity.SquaredError(number, forms[i]);
      worth = std::min(worth, gain / static_cast<double>(price));
      upgrades.push_back({.weight = number, .form = forms[i], .bytes = bytes, .worth = worth});
    }
  }
  std::ranges::stable_sort(upgrades, std::greater(), &Upgrade::worth);
  return upgrades;
}

Forms With(Forms chosen, std::span<const Upgrade> upgrades) {
  for (const Upgrade& upgrade : upgrades) chosen[upgrade.weight] = std::max(chosen[upgrade.weight], upgrade.form);
  return chosen;
}

int64_t BytesOf(std::span<const Upgrade> upgrades) {
  return std::ranges::fold_left(upgrades, int64_t{0},
                                [](int64_t sum, const Upgrade& each) { return sum + each.bytes; });
}

// By bisection. All of them are taken to be good enough, and none not to be.
Result<size_t> FewestNeeded(const Forms& start, std::span<const Upgrade> upgrades, const IsGoodEnough& is_good_enough) {
  size_t too_few = 0;
  size_t enough = upgrades.size();
  while (enough - too_few > 1) {
    const size_t middle = (too_few + enough) / 2;
    if (WHITTLE_TRY(is_good_enough(With(start, upgrades.first(middle))))) {
      enough = middle;
    } else {
      too_few = middle;
    }
  }
  return enough;
}

}  // namespace

Forms CoarsestForms(const Plan& plan) {
  Forms chosen;
  for (const Weight& weight : plan.weights) chosen.push_back(FormsFor(weight, plan.scheme).front());
  return chosen;
}

Forms DefaultForms(const Plan& plan, const Sensitivity& sensitivity) {
  // The rest pays for the new nodes and the factors.
  constexpr double kShareToSpend = 0.7;
  Forms chosen = CoarsestForms(plan);
  double budget = 0;
  for (size_t number = 0; number < chosen.size(); ++number) {
    if (chosen[number] != Form::kBlocks4) continue;
    const int64_t count = plan.weights[number].matrix.tensor.count();
    const int64_t saved =
        count / 2 + 4 * count / plan.scheme.block - BytesOf(plan.weights[number], Form::kBlocks4, plan.scheme);
    budget += kShareToSpend * static_cast<double>(std::max<int64_t>(saved, 0));
  }
  for (const Upgrade& upgrade : RankUpgrades(plan, sensitivity)) {
    const auto bytes = static_cast<double>(upgrade.bytes);
    if (chosen[upgrade.weight] != Form::kBlocks4 || upgrade.form == Form::kFloat || bytes > budget) continue;
    chosen[upgrade.weight] = upgrade.form;
    budget -= bytes;
  }
  return chosen;
}

Result<std::optional<Forms>> SmallestForms(const Plan& plan, const Sensitivity& sensitivity,
                                           const IsGoodEnough& is_good_enough) {
  const std::vector<Upgrade> ranked = RankUpgrades(plan, sensitivity);
  Forms chosen = CoarsestForms(plan);
  std::span needed = std::span(ranked).first(WHITTLE_TRY(FewestNeeded(chosen, ranked, is_good_enough)));
  // If the last one is large, it may have made some of the others needless.
  if (needed.size() > 1 && 10 * needed.back().bytes > BytesOf(needed)) {
    chosen = With(chosen, needed.last(1));
    needed = needed.first(needed.size() - 1);
    needed = needed.first(
        WHITTLE_TRY(is_good_enough(chosen)) ? 0 : WHITTLE_TRY(FewestNeeded(chosen, needed, is_good_enough)));
  }
  chosen = With(chosen, needed);
  if (std::ranges::count(chosen, Form::kFloat) == std::ssize(chosen)) return std::nullopt;
  return chosen;
}

}  // namespace whittle::quantize
