// Rules with the kinds of subtle faults that verification is there to catch.

#include <algorithm>

#include "client/cli/commands.h"
#include "core/rewrite/pass.h"
#include "core/rewrite/patch.h"

namespace whittle {
namespace {

// Takes 1e-6 for the default of 1e-5.
Outcome DropEpsilon(const Node& root, Patch& patch) {
  if (root.attribute_or("epsilon", 0.0F) != 1e-6F) return NoMatch();
  return patch.Replace(patch.Emit(Op::kLayerNormalization, root.inputs()));
}

// Takes a swap of two axes of equal size for no change.
Outcome DropSquareTranspose(const Node& root, Patch& patch) {
  const Shape* shape = root.input(0)->shape();
  return shape != nullptr && *shape == *root.output(0)->shape() ? patch.Replace(*root.input(0)) : NoMatch();
}

// Gives a model that no runtime loads.
Outcome AddUnknownMode(const Node& root, Patch& patch) {
  return patch.Replace(
      patch.Emit(Op::kGelu, {root.input(0)}, {{.name = "approximate", .value = std::string("roughly")}}));
}

Catalogue WithPlantedRules() {
  Catalogue catalogue = AllPasses();
  std::vector<Rule>& rules = std::ranges::find(catalogue, "clean", &Pass::name)->rules;
  rules.push_back({"planted-epsilon", "", {Op::kLayerNormalization}, Exactness::kBitExact, DropEpsilon});
  rules.push_back({"planted-axes", "", {Op::kTranspose}, Exactness::kBitExact, DropSquareTranspose});
  rules.push_back({"planted-attribute", "", {Op::kAtan}, Exactness::kBitExact, AddUnknownMode});
  return catalogue;
}

}  // namespace
}  // namespace whittle

int main(int count, char** words) { return whittle::cli::Main(count, words, whittle::WithPlantedRules()); }
