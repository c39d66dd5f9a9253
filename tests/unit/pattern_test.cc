#include "core/rewrite/pattern.h"

#include <gmock/gmock.h>

#include "tests/support/models.h"

namespace whittle::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr m::Var x, y;

// For each way in which the output `out` matches, the names of x and of y.
std::vector<std::string> Captures(const m::Pattern& pattern, const std::string& nodes) {
  const auto imported = Import(ParseModel(
      "g (float[2] a, float[2] b) => (float[2] out) <float two = {2}, float[1,1] wide = {2}> { " + nodes + " }"));
  std::vector<std::string> found;
  for (const m::Match& at : m::Matches(pattern, imported.value().model->graph().return_node().input(0)))
    found.push_back((at.has(x) ? at[x].name() : "-") + (at.has(y) ? at[y].name() : "-"));
  return found;
}

TEST(Pattern, CommutativeOperandsMatchInBothOrdersTheWrittenOneFirst) {
  EXPECT_THAT(Captures(x + y, "out = Add(a, b)"), ElementsAre("ab", "ba"));
  EXPECT_THAT(Captures(x - y, "out = Sub(a, b)"), ElementsAre("ab"));
  EXPECT_THAT(Captures(m::InOrder(x + y), "out = Add(a, b)"), ElementsAre("ab"));
  EXPECT_THAT(Captures(m::EitherOrder(m::Max(x, y)), "out = Max(a, b)"), ElementsAre("ab", "ba"));
}

TEST(Pattern, ANameUsedTwiceIsOneValueAndAnEarlierChoiceIsTakenBackForIt) {
  EXPECT_THAT(Captures(x * y - x, "p = Mul(a, b) out = Sub(p, b)"), ElementsAre("ba"));
  EXPECT_THAT(Captures(x * x, "out = Mul(a, b)"), IsEmpty());
  EXPECT_THAT(Captures(x * x, "out = Mul(a, a)"), ElementsAre("a-"));
}

TEST(Pattern, AnAlternativeThatFailsLeavesNoCapture) {
  EXPECT_THAT(Captures(m::AnyOf({y - m::Relu(x), x - m::Any()}), "out = Sub(a, b)"), ElementsAre("a-"));
}

TEST(Pattern, OneUseRefusesWhatAnotherNodeConsumes) {
  const m::Pattern pattern = m::OneUse(m::Relu(x)) - y;
  EXPECT_THAT(Captures(pattern, "r = Relu(a) out = Sub(r, b)"), ElementsAre("ab"));
  EXPECT_THAT(Captures(pattern, "r = Relu(a) out = Sub(r, r)"), IsEmpty());
  EXPECT_THAT(Captures(m::Uses(2, m::Relu(x)) - y, "r = Relu(a) out = Sub(r, r)"), ElementsAre("ar"));
}

TEST(Pattern, AScalarMayNotRaiseTheRank) {
  EXPECT_THAT(Captures(x * m::Scalar(2), "out = Mul(two, a)"), ElementsAre("a-"));
  EXPECT_THAT(Captures(x * m::Scalar(3), "out = Mul(two, a)"), IsEmpty());
  EXPECT_THAT(Captures(x * m::Scalar(2), "out = Mul(wide, a)"), IsEmpty());
  EXPECT_THAT(Captures(x * m::Filled(2), "out = Mul(wide, a)"), ElementsAre("a-"));
}

TEST(Pattern, AnOperandThatIsLeftOutMatchesNothing) {
  EXPECT_THAT(Captures(m::Clip(x, m::Any(), y), R"(out = Clip(a, "", two))"), IsEmpty());
  EXPECT_THAT(Captures(m::Clip(x), R"(out = Clip(a, "", two))"), ElementsAre("a-"));
}

}  // namespace
}  // namespace whittle::test
