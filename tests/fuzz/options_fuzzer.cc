// Option strings: each line of the input is a word of the command line, and is also shown to every small parser.
#include <CLI/CLI.hpp>
#include <absl/strings/str_split.h>

#include "client/cli/option_flags.h"
#include "core/job/job.h"
#include "rpc/convert.h"
#include "rpc/credentials.h"
#include "tests/fuzz/harness.h"

namespace whittle::test {
namespace {

void TryWord(const std::string& word) {
  Require(ParseBytes(word).value_or(0) >= 0, "a size is not negative");
  if (const auto time = ParseDuration(word)) Require(ParseDuration(FormatDuration(*time)) == time, "a time reads back");
  if (IsHostAndPort(word)) Require(word.contains(':'), "an address has a port");
  if (IsSafeDataFileName(word))
    Require(!("/" + word + "/").contains("/../") && word[0] != '/', "a safe name stays in its folder");
  const std::string printable = Printable(word, word.size());
  Require(Printable(printable, printable.size()) == printable, "escaping twice changes nothing");
  Require(std::ranges::none_of(printable, [](char c) { return (c >= 0 && c < ' ') || c == 0x7f; }),
          "no control character is left");
}

void TryTokens(std::string_view text) {
  const auto tokens = ParseTokens(text, "the file");
  if (!tokens) RequireCleanRefusal(tokens.error());
  for (const std::string& token : tokens.value_or(std::vector<std::string>()))
    Require(!token.empty() && FitsHeader(token), "a token can be sent");
}

void TryFlags(std::vector<std::string> words) {
  v1::Options options;
  CLI::App command;
  cli::DeclareOptionFlags(command, options);
  std::ranges::reverse(words);
  try {
    command.parse(words);
  } catch (const CLI::ParseError&) {
    return;
  }
  v1::Options arrived;
  Require(arrived.ParseFromString(options.SerializeAsString()), "the options can be sent");
  const Result<> checked = FromProto(arrived).and_then([](const Options& parsed) { return CheckOptions(parsed); });
  if (!checked) RequireCleanRefusal(checked.error());
}

}  // namespace
}  // namespace whittle::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text = whittle::test::TextOf(data, size);
  const std::vector<std::string> words = absl::StrSplit(text, '\n');
  for (const std::string& word : words) whittle::test::TryWord(word);
  whittle::test::TryTokens(text);
  whittle::test::TryFlags(words);
  return 0;
}
