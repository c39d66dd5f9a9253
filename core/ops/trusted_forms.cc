#include <algorithm>
#include <array>
#include <ranges>

#include "core/ops/forms.h"

namespace whittle::ops {
namespace {

// The lists have spaces between their items.
struct TrustedForms {
  std::string_view op_type;
  std::string_view words;
  // Pairs of those words that may not come together, as in "ceil_mode=1&pads".
  std::string_view exceptions;
};

constexpr auto kTrusted = std::to_array<TrustedForms>({
#include "core/ops/trusted_forms.inc"
});

std::vector<std::string> Split(std::string_view text, char separator) {
  return std::views::split(text, separator) | std::ranges::to<std::vector<std::string>>();
}

// "float:el" is short for "float float:e float:l".
std::set<std::string> Expand(std::string_view words) {
  std::set<std::string> all;
  for (const std::string& word : Split(words, ' ')) {
    const std::string types = word.substr(0, word.find(':'));
    all.insert(types);
    for (const char edge : word | std::views::drop(types.size() + 1)) all.insert(types + ':' + edge);
  }
  return all;
}

}  // namespace

bool IsTrusted(const Form& form) {
  const auto* row = std::ranges::find(kTrusted, form.op_type, &TrustedForms::op_type);
  if (row == kTrusted.end() || !std::ranges::includes(Expand(row->words), form.words)) return false;
  const auto has = [&](const std::string& word) { return form.words.contains(word); };
  return std::ranges::none_of(Split(row->exceptions, ' '),
                              [&](const std::string& pair) { return std::ranges::all_of(Split(pair, '&'), has); });
}

}  // namespace whittle::ops
