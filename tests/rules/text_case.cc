#include "tests/rules/text_case.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>

namespace whittle::test {
namespace {

// As in "[1.5,NaN,true]".
std::vector<long double> ParseNumbers(const std::string& list) {
  std::vector<long double> values;
  for (const std::string& word :
       Split(absl::StrReplaceAll(list, {{"[", ""}, {"]", ""}, {"true", "1"}, {"false", "0"}}), ",")) {
    values.push_back(std::stold(word));
  }
  return values;
}

TextCase MakeCase(const std::string& file, const std::string& title, const std::string& body) {
  const std::vector<std::string> parts = Split(body, "# expect:\n");
  return {.file = file, .title = title, .text = parts.at(0), .expected = parts.size() > 1 ? parts[1] : ""};
}

}  // namespace

std::vector<std::string> Split(const std::string& text, const std::string& separator) {
  std::vector<std::string> parts = absl::StrSplit(text, separator, absl::SkipWhitespace());
  for (std::string& part : parts) absl::StripAsciiWhitespace(&part);
  return parts;
}

Sizes ParsePairs(const std::string& text) {
  Sizes pairs;
  for (const std::string& pair : Split(text, ",")) pairs[Split(pair, "=").at(0)] = std::stoll(Split(pair, "=").at(1));
  return pairs;
}

std::vector<std::string> TextCase::Directives(const std::string& name) const {
  std::vector<std::string> found;
  for (const std::string& line : Split(text, "\n")) {
    if (line == "# " + name) found.emplace_back();
    if (line.starts_with("# " + name + ": ")) found.push_back(line.substr(name.size() + 4));
  }
  return found;
}

std::vector<Feeds> TextCase::Trials(const onnx::ModelProto& model) const {
  std::vector<Sizes> sizes;
  for (const std::string& line : Directives("dims")) {
    for (const std::string& binding : Split(line, "|")) sizes.push_back(ParsePairs(binding));
  }
  if (sizes.empty()) sizes = {{}, {{"N", 1}}};
  size_t count = sizes.size();
  for (const std::string& line : Directives("feed")) count = std::max(count, Split(line, "|").size());

  // With no defaults, an input that has one can be fed too.
  onnx::ModelProto bare = model;
  bare.mutable_graph()->clear_initializer();
  std::vector<Feeds> trials;
  for (size_t trial = 0; trial < count; ++trial) {
    Feeds& feeds = trials.emplace_back(RandomFeeds(model, sizes[trial % sizes.size()], trial));
    for (const std::string& line : Directives("feed")) {
      const std::string name = Split(line, "=").front();
      const std::vector<std::string> lists = Split(line, "|");
      feeds[name] = RandomFeeds(bare, sizes[trial % sizes.size()]).at(name);
      feeds[name].values = ParseNumbers(Split(lists[trial % lists.size()], "=").back());
    }
  }
  return trials;
}

Options TextCase::RequestOptions() const {
  static const std::map<std::string, Target> kTargets = {{"onnx", Target::kOnnx},
                                                         {"portable", Target::kPortable},
                                                         {"onnxruntime", Target::kOnnxRuntime},
                                                         {"shader", Target::kShader}};
  Options options{.keeps_training = Has("keep-training")};
  for (const std::string& name : Directives("target")) options.target = kTargets.at(name);
  for (const std::string& opset : Directives("opset")) options.opset = std::stoll(opset);
  return options;
}

std::vector<TextCase> ReadCases(const fs::path& folder) {
  std::vector<TextCase> cases;
  for (const fs::path name : ListFiles(folder)) {
    if (name.extension() != ".onnxtxt") continue;
    const std::string text = ReadFile(folder / name);
    if (!text.contains("# case: ")) {
      cases.push_back(MakeCase(name.stem(), "", text));
      continue;
    }
    for (const std::string& section : Split(text.substr(text.find("# case: ")), "# case: ")) {
      const size_t end_of_title = section.find('\n');
      cases.push_back(MakeCase(name.stem(), section.substr(0, end_of_title), section.substr(end_of_title)));
    }
  }
  return cases;
}

}  // namespace whittle::test
