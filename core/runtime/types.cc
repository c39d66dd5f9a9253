#include "core/runtime/types.h"

#include <algorithm>
#include <array>

namespace whittle::runtime {

bool MayBeRandom(std::string_view op_type) {
  constexpr auto kRandom = std::to_array<std::string_view>({"Bernoulli", "Dropout", "Multinomial", "RandomNormal",
                                                            "RandomNormalLike", "RandomUniform", "RandomUniformLike"});
  return std::ranges::contains(kRandom, op_type);
}

std::string RandomKey(const std::string& node_name, const std::string& first_output) {
  return node_name.empty() ? "output " + first_output : "node " + node_name;
}

}  // namespace whittle::runtime
