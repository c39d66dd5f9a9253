// What transformers.js expects of a folder with variants.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "client/directory/contents.h"

namespace whittle::client {

// Whether it is a variant of another of the folder's models, by its name.
bool IsVariantOfAnother(const fs::path& model, const DirectoryContents& contents);

// Where a model's variants go, relative to the output. An exporter writes models beside config.json, and
// transformers.js looks for them in "onnx".
fs::path FolderOfVariants(const fs::path& model, const fs::path& root);

struct VariantFacts {
  // By the name of each model that was written: how many data files it has.
  std::map<std::string, int> data_files;
  // By the name of each variant that was written: whether its inputs are float16.
  std::map<std::string, bool> takes_float16;
};

// Adds what the config.json at this path, if any, says of the model's variants that lie in `folder`.
void AddFactsOfEarlierRuns(const fs::path& config, const fs::path& folder, const std::string& stem,
                           VariantFacts& facts);

// The text of config.json, so that it holds for those files, and as before for the other models. It is returned as it
// is if it does already.
Result<std::string> UpdateConfig(const std::string& text, const VariantFacts& facts,
                                 const std::vector<std::string>& other_models);

}  // namespace whittle::client
