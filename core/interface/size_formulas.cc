#include "core/interface/size_formulas.h"

#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>

#include <ranges>

#include "core/base/text.h"

namespace whittle {

std::optional<SizeFormula> ParseSizeFormula(const std::string& name, const std::map<std::string, Dim>& dimensions) {
  SizeFormula formula{.value = 0};
  // Without spaces, a minus is part of a name.
  const std::string sum = boost::replace_all_copy(name, " - ", "+-1*");
  for (const auto term : std::views::split(sum, '+')) {
    Dim product = 1;
    bool names_part = false;
    for (const auto factor : std::views::split(term, '*')) {
      const std::string word = boost::trim_copy(std::string(std::from_range, factor));
      if (const auto part = dimensions.find(word); part != dimensions.end() && word != name) {
        product = product * part->second;
        formula.parts.insert(word);
        names_part = true;
      } else if (const std::optional<int64_t> number = ParseInteger(word)) {
        product = product * *number;
      } else {
        return std::nullopt;
      }
    }
    formula.value = formula.value + product;
    formula.adds_number |= !names_part;
  }
  return formula.parts.empty() || formula.value.is_unknown() ? std::nullopt : std::optional(formula);
}

}  // namespace whittle
