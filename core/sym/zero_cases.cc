#include "core/sym/zero_cases.h"

#include <algorithm>

namespace whittle {
namespace {

// Such a size is zero just when each of its terms has a factor that is.
bool IsSumOfSizes(const Dim& size) {
  return size.constant() >= 0 && std::ranges::all_of(size.terms(), [](const Term& term) {
           return term.coefficient > 0 &&
                  std::ranges::all_of(term.factors, [](const auto& atom) { return atom->bounds.low >= 0; });
         });
}

}  // namespace

ZeroCases::ZeroCases(std::span<const Dim> some, std::span<const Dim> more) {
  for (const auto sizes : {some, more}) {
    for (const Dim& size : sizes) Add(size);
  }
}

void ZeroCases::Add(const Dim& size) {
  has_unknown_ |= size.is_unknown();
  const auto add_variable = [&](const Dim& variable) {
    if (!std::ranges::contains(variables_, variable) && !ProvablyAtLeast(variable, 1)) variables_.push_back(variable);
  };
  if (!IsSumOfSizes(size)) {
    add_variable(size);
    return;
  }
  for (const Term& term : size.terms()) {
    for (const auto& atom : term.factors) add_variable(Dim::Of(atom));
  }
}

bool ZeroCases::Always(const std::function<bool()>& holds) {
  constexpr size_t kMaxVariables = 8;
  if (has_unknown_ || variables_.size() > kMaxVariables) return false;
  for (zeros_ = 0; zeros_ < uint64_t{1} << variables_.size(); ++zeros_) {
    if (!holds()) return false;
  }
  return true;
}

bool ZeroCases::IsSetToZero(const Dim& variable) const {
  const auto found = std::ranges::find(variables_, variable);
  return found != variables_.end() && (zeros_ >> (found - variables_.begin()) & 1) != 0;
}

bool ZeroCases::IsZero(const Dim& size) const {
  if (!IsSumOfSizes(size)) return IsSetToZero(size);
  return size.constant() == 0 && std::ranges::all_of(size.terms(), [&](const Term& term) {
           return std::ranges::any_of(term.factors, [&](const auto& atom) { return IsSetToZero(Dim::Of(atom)); });
         });
}

bool ZeroCases::AnyIsZero(std::span<const Dim> sizes) const {
  return std::ranges::any_of(sizes, [&](const Dim& size) { return IsZero(size); });
}

bool ZeroImplies(const Dim& size, std::span<const Dim> consequences) {
  if (ProvablyAtLeast(size, 1)) return true;
  ZeroCases cases({&size, 1}, consequences);
  return cases.Always([&] { return !cases.IsZero(size) || cases.AnyIsZero(consequences); });
}

}  // namespace whittle
