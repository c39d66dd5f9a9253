#include <gmock/gmock.h>

#include "core/base/sha256.h"
#include "core/base/text.h"
#include "core/tensor/tensor.h"
#include "tests/support/files.h"

namespace whittle::test {
namespace {

TEST(Text, ControlCharactersAndBrokenUtf8AreEscaped) {
  EXPECT_EQ(Printable("a\n\x1b[2Jb\xff"), R"(a\n\x1b[2Jb\xff)");
  EXPECT_EQ(Printable(R"(层 "é" a\b)"), R"(层 "é" a\b)");
  EXPECT_EQ(Printable("abcdef", 3), "abc...");
  EXPECT_EQ(Printable(Printable("\t\\")), Printable("\t\\"));
}

TEST(Text, SizesAndNearestWords) {
  EXPECT_EQ(FormatBytes(1023), "1023 B");
  EXPECT_EQ(FormatBytes(3 << 19), "1.5 MiB");
  EXPECT_EQ(Nearest("claen", std::to_array<std::string_view>({"fold", "clean", "prune"})), "clean");
}

TEST(Text, SizesAndAddressesParse) {
  EXPECT_EQ(ParseBytes("1.5 MiB"), 3 << 19);
  EXPECT_EQ(ParseBytes("500kB"), 500000);
  EXPECT_EQ(ParseBytes("0"), 0);
  for (const char* text : {"", "-1", "MiB", "1x", "nan", "1e30", "1 kilo"})
    EXPECT_EQ(ParseBytes(text), std::nullopt) << text;
  EXPECT_TRUE(IsHostAndPort("[::1]:65535"));
  for (const char* text : {"a:65536", "a", ":1", "a:", "http://a:1"}) EXPECT_FALSE(IsHostAndPort(text)) << text;
}

TEST(Sha256, MatchesThePublishedVector) {
  Sha256 digest;
  digest.Add("a");
  digest.Add("bc");
  EXPECT_EQ(digest.Finish(), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(File, OneThatIsCutShortIsAnError) {
  const TempFolder folder;
  WriteFile(folder / "a", "12345678");
  const auto file = File::OpenForReading(folder / "a", "a").value();
  fs::resize_file(folder / "a", 4);
  EXPECT_THAT(file->Read(0, 8).error().message, testing::HasSubstr("cut short"));
  EXPECT_FALSE(File::Create(folder / "b", "b").value()->AppendRange(*file, 0, 8));
}

TEST(Tensor, CountsRefuseWhatCouldOverflow) {
  EXPECT_EQ(CountElements(Ints{}), 1);
  EXPECT_EQ(CountElements(Ints{3, 0}), 0);
  EXPECT_EQ(CountElements(Ints{-1}), std::nullopt);
  EXPECT_EQ(CountElements(Ints{0, int64_t{1} << 40, int64_t{1} << 40}), std::nullopt);
  EXPECT_EQ(PackedSize(DType::kInt4, 5), 3);
  EXPECT_EQ(PackedSize(DType::kUint2, 5), 2);
}

TEST(Tensor, SmallIntegersKeepTheirSign) {
  EXPECT_EQ(Tensor::OfInts(DType::kInt8, {2}, Ints{-1, 5}).AsInts(), (Ints{-1, 5}));
  EXPECT_EQ(Tensor::OfInts(DType::kUint8, {1}, Ints{-1}).AsInts(), Ints{255});
  EXPECT_EQ(Tensor::OfInts(DType::kUint64, {1}, Ints{-1}).AsInts(), std::nullopt);
}

}  // namespace
}  // namespace whittle::test
