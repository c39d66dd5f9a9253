// A model in ONNX's text syntax, with comments that say what must hold. docs/extending.md lists them.
#pragma once

#include <string>
#include <vector>

#include "core/api/options.h"
#include "tests/support/files.h"
#include "tests/support/runtime.h"

namespace whittle::test {

struct TextCase {
  // What follows "# NAME:" on each line that has it.
  std::vector<std::string> Directives(const std::string& name) const;
  bool Has(const std::string& name) const { return !Directives(name).empty(); }
  std::vector<Feeds> Trials(const onnx::ModelProto& model) const;
  Options RequestOptions() const;

  std::string file;  // Without its extension.
  std::string title;
  std::string text;
  std::string expected;  // The graph after "# expect:", if any.
};

// Each file is one case, or several that start with "# case: TITLE".
std::vector<TextCase> ReadCases(const fs::path& folder);

// As in "N=2,M=3".
Sizes ParsePairs(const std::string& text);
std::vector<std::string> Split(const std::string& text, const std::string& separator);

}  // namespace whittle::test
