// The parts of a conversion that need no runtime. tests/oracles has the whole.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <ranges>

#include "core/convert/min_cut.h"
#include "core/ir/print.h"
#include "core/ir/verify.h"
#include "core/measure/blame.h"
#include "core/tensor/magnitudes.h"
#include "tests/support/models.h"

namespace whittle::test {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

TEST(Magnitudes, ZerosAndInfinitiesAreLeftOut) {
  Magnitudes magnitudes;
  magnitudes.Add(std::array{0.0F, -7.0F, kInfinity, 0.25F});
  EXPECT_THAT((std::array{magnitudes.smallest, magnitudes.largest}), ElementsAre(0.25F, 7.0F));
  EXPECT_FALSE(magnitudes.has_nan);
  magnitudes.Add(std::array{std::numeric_limits<float>::quiet_NaN()});
  EXPECT_TRUE(magnitudes.has_nan);
  EXPECT_EQ(magnitudes.largest, 7.0F);
}

TEST(Magnitudes, RoundingOverflowsAndFlushesAsTheTypeDoes) {
  const std::array values = {65519.0F, 65520.0F, 2049.0F, 2e-8F, -std::numeric_limits<float>::max()};
  std::array<float, values.size()> rounded{};
  RoundThrough(DType::kFloat16, values, rounded.data());
  EXPECT_THAT(rounded, ElementsAre(65504, kInfinity, 2048, 0, -kInfinity));
  RoundThrough(DType::kBfloat16, values, rounded.data());
  EXPECT_THAT(rounded, ElementsAre(65536, 65536, 2048, 0x1.58p-26F, -kInfinity));
}

int64_t CostOf(const std::vector<bool>& sides, const std::vector<convert::CutCost>& costs) {
  int64_t total = 0;
  for (const auto& [from, to, cost] : costs) total += sides[from] && !sides[to] ? cost : 0;
  return total;
}

TEST(MinimumCut, IsTheCheapestAndOfThoseHasMostWithTheSource) {
  constexpr size_t kVertices = 8;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::vector<convert::CutCost> costs;
    for (int i = 0; i < 14; ++i) {
      const size_t from = random() % kVertices;
      costs.push_back({from, (from + 1 + random() % (kVertices - 1)) % kVertices, static_cast<int64_t>(random() % 4)});
    }
    const auto rank = [&](const std::vector<bool>& sides) {
      return std::pair(CostOf(sides, costs), std::ranges::count(sides, false));
    };
    const std::vector<bool> found = convert::MinimumCut(kVertices, costs, 0, 1);
    ASSERT_TRUE(found[0] && !found[1]) << seed;
    for (unsigned bits = 1; bits < 1U << kVertices; bits += 4) {
      std::vector<bool> other;
      for (size_t vertex = 0; vertex < kVertices; ++vertex) other.push_back((bits >> vertex & 1U) != 0);
      ASSERT_LE(rank(found), rank(other)) << seed;
    }
  }
}

TEST(BlameSearch, FindsTwoCulpritsAmongAThousand) {
  const std::vector<Node> nodes(1000);
  const std::vector<const Node*> suspects(std::from_range,
                                          std::views::transform(nodes, [](const Node& node) { return &node; }));
  const auto error_of = [&](measure::BlameSearch::Nodes part) -> Result<double> {
    double squares = 0;
    for (const Node* node : part) squares += node == suspects[17] || node == suspects[803] ? 1 : 1e-8;
    return std::sqrt(squares);
  };
  measure::BlameSearch search(suspects, 1.5, error_of);
  EXPECT_THAT(search.BlameDownTo(0.02).value(), UnorderedElementsAre(suspects[17], suspects[803]));
}

TEST(Clone, IsWholeAndIndependent) {
  ImportedModel imported = Import(ParseModel(R"(<ir_version: 10, opset_import: ["" : 21, "own" : 1]>
      g (float[2] x, bool c) => (float[2] y) <float[2] k = {1,2}> { h = own.f(x)
        y = If(c) <then_branch = t () => (float[2] a) { a = Add(h, k) }, else_branch = e () => (float[2] b) { b = Neg(h) }> }
      <domain: "own", opset_import: ["" : 21]> f (a) => (b) { b = Abs(a) })"))
                               .value();
  const std::string text = Print(imported.model->graph(), PrintStyle::kNamed);
  const std::unique_ptr<Model> clone = imported.model->Clone();
  imported.model.reset();
  EXPECT_TRUE(Verify(*clone));
  EXPECT_EQ(Print(clone->graph(), PrintStyle::kNamed), text);
  EXPECT_EQ((*clone->graph().nodes().begin()).operation().callee, &clone->functions().front());
}

}  // namespace
}  // namespace whittle::test
