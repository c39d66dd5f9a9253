// Runs the text cases: those of tests/rules with their one rule, and those of tests/cases with all of them.

#include <gmock/gmock.h>

#include <algorithm>

#include "core/ir/print.h"
#include "core/pipeline/catalogue.h"
#include "core/rewrite/pass.h"
#include "tests/rules/text_case.h"
#include "tests/support/models.h"

namespace whittle::test {

void PrintTo(const TextCase& text_case, std::ostream* out) { *out << text_case.file << " " << text_case.title; }

namespace {

std::string NameOf(const testing::TestParamInfo<TextCase>& info) {
  std::string name = info.param.file + (info.param.title.empty() ? "" : "__" + info.param.title);
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

std::string Canonical(const onnx::ModelProto& model) {
  return Print(Import(model).value().model->graph(), PrintStyle::kCanonical);
}

void ExpectFaithful(const TextCase& text_case, const onnx::ModelProto& original, const Optimized& result,
                    Tolerance tolerance) {
  if (CheckerError(original).empty()) {
    EXPECT_EQ(CheckerError(result.model()), "");
  }
  if (!text_case.Has("no-run")) {
    EXPECT_EQ(Difference(original.SerializeAsString(), result.bytes(), text_case.Trials(original), tolerance), "");
  }
}

void ExpectLimits(const TextCase& text_case, const Optimized& result) {
  for (const std::string& line : text_case.Directives("keep")) {
    for (const auto& [op_type, min] : ParsePairs(line)) EXPECT_GE(result.Count(op_type), min) << op_type;
  }
  for (const std::string& max : text_case.Directives("max-nodes")) {
    EXPECT_LE(result.summary.output.size.nodes, std::stoll(max)) << Canonical(result.model());
  }
  for (const std::string& max : text_case.Directives("max-bytes"))
    EXPECT_LE(std::ssize(result.bytes()), std::stoll(max));
}

// Rules that claim to keep every bit are held to that.
Tolerance ToleranceOf(const Optimized& result) {
  for (const Pass& pass : AllPasses()) {
    for (const Rule& rule : pass.rules) {
      const bool rounds = rule.exactness != Exactness::kBitExact || pass.name == "fold" || pass.name == "materialize";
      if (rounds && result.Applied(rule.name) > 0) return Tolerance::kRounding;
    }
  }
  return Tolerance::kNone;
}

class RuleCase : public testing::TestWithParam<TextCase> {};

TEST_P(RuleCase, Holds) {
  const TextCase& text_case = GetParam();
  const std::string& rule = text_case.file;
  Options options = text_case.RequestOptions();
  options.only = {rule};
  for (const std::string& line : text_case.Directives("with")) options.only.append_range(Split(line, ","));
  const onnx::ModelProto original = ParseModel(text_case.text);
  const Optimized result = Optimize(original, options);

  const bool should_fire = !text_case.expected.empty();
  EXPECT_EQ(result.Applied(rule) > 0, should_fire);
  EXPECT_EQ(Canonical(result.model()), Canonical(should_fire ? ParseModel(text_case.expected) : original));
  EXPECT_THAT(result.Declines(rule), testing::UnorderedElementsAreArray(text_case.Directives("declines")));
  ExpectFaithful(text_case, original, result, ToleranceOf(result));
  EXPECT_TRUE(Optimize(result.model(), options).bytes() == result.bytes()) << "a second run changes the result";
}

INSTANTIATE_TEST_SUITE_P(Text, RuleCase, testing::ValuesIn(ReadCases(SourcePath("tests/rules"))), NameOf);

TEST(RuleCases, EveryRuleFiresInOneAndHoldsBackInAnother) {
  const std::vector<TextCase> cases = ReadCases(SourcePath("tests/rules"));
  for (const RewriteInfo& rewrite : ListRewrites()) {
    // No text holds a weight that is large enough to be tied, so tests/oracles has those cases.
    if (rewrite.rule_name.empty() || rewrite.rule_name == "tie-weights") continue;
    for (const bool fires : {true, false}) {
      const auto matches = [&](const TextCase& c) {
        return c.file == rewrite.rule_name && c.expected.empty() != fires;
      };
      EXPECT_TRUE(std::ranges::any_of(cases, matches))
          << rewrite.rule_name << (fires ? " never fires" : " always fires");
    }
  }
}

class WholeCase : public testing::TestWithParam<TextCase> {};

TEST_P(WholeCase, Holds) {
  const onnx::ModelProto original = ParseModel(GetParam().text);
  Options options = GetParam().RequestOptions();
  const Optimized result = Optimize(original, options);
  ExpectFaithful(GetParam(), original, result, Tolerance::kRounding);
  ExpectLimits(GetParam(), result);
  if (result.Declines("fold-large-constants").empty()) {
    EXPECT_TRUE(Optimize(result.model(), options).bytes() == result.bytes()) << "a second run changes the result";
  }
  options.numerics = Numerics::kExact;
  ExpectFaithful(GetParam(), original, Optimize(original, options), Tolerance::kNone);
}

INSTANTIATE_TEST_SUITE_P(Text, WholeCase, testing::ValuesIn(ReadCases(SourcePath("tests/cases"))), NameOf);

}  // namespace
}  // namespace whittle::test
