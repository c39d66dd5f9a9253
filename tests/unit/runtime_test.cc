#include <gmock/gmock.h>

#include "core/runtime/process.h"
#include "tests/support/files.h"
#include "tests/support/models.h"

namespace whittle::test {
namespace {

using runtime::OrtError;

// It goes past the list of forms that may be folded.
runtime::RunResult<std::vector<runtime::OutputValue>> Fold(const std::string& text) {
  const TempFolder folder;
  WriteFile(folder / "m", ParseModel(text).SerializeAsString());
  Scratch scratch(File::CreateScratch(folder.path()).value());
  return runtime::Process::Start()
      .value()
      ->Fold(*File::OpenForReading(folder / "m", "m").value(), {"y"}, scratch)
      .value();
}

TEST(Runtime, AnAnswerThatIsPartlyUnwrittenIsRefused) {
  const auto concat = [](const std::string& empty) {
    return Fold("g () => (float[M,N] y) <float[2,2] k = {1,2,3,4}, bool go = {1}, " + empty + " e = {}> { " +
                "p = If (go) <then_branch = t () => (float[A,B] q) { q = Identity(e) }, else_branch = f () => "
                "(float[A,B] r) { r = Neg(k) }> " +
                "y = Concat <axis = 1> (k, p) }");
  };
  EXPECT_TRUE(concat("float[2,0]"));
  // It overlooks the misfit, counts the empty part's columns, and writes nothing there.
  EXPECT_THAT(concat("float[0,2]").error().message, testing::HasSubstr("unwritten"));
}

TEST(Runtime, MemoryAndStepsAreBoundedByCounts) {
  EXPECT_EQ(
      Fold("g () => (float y) <int64[1] n = {2000000000}> { w = ConstantOfShape(n) y = ReduceSum <keepdims = 0> (w) }")
          .error()
          .kind,
      OrtError::Kind::kOverBudget);
  EXPECT_EQ(Fold(R"(g () => (int64 y) <bool go = {1}, int64 one = {1}> {
    y = Loop ("", go, one) <body = b (int64 i, bool c, int64 s) => (bool d, int64 t) { t = Mul(s, s) d = Equal(t, s) }> })")
                .error()
                .kind,
            OrtError::Kind::kOverBudget);
}

TEST(Runtime, IsTheReleaseThatIsPinned) {
  EXPECT_THAT(ReadFile(SourcePath("environment.yml")),
              testing::HasSubstr("- onnxruntime==" + runtime::Process::Start().value()->version() + "\n"));
}

}  // namespace
}  // namespace whittle::test
