// What an input folder holds, and what becomes of each file.
#pragma once

#include <map>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "client/files/input_files.h"
#include "client/files/publisher.h"

namespace whittle::client {

// All paths start with the root, and are in the order of their names.
class DirectoryContents {
 public:
  // `root` is resolved. A link to a file is always listed.
  static Result<DirectoryContents> Read(const fs::path& root, bool enters_links,
                                        const std::stop_token& stop_token = {});
  // For a folder in any spelling, which must hold a model.
  static Result<DirectoryContents> ReadModels(const fs::path& folder, bool enters_links = true,
                                              const std::stop_token& stop_token = {});

  const fs::path& root() const { return folders_.front(); }
  const std::vector<fs::path>& folders() const { return folders_; }
  // The .onnx files.
  const std::vector<fs::path>& models() const { return models_; }
  const std::vector<fs::path>& others() const { return others_; }

  // Empty for a file that is no model, or has no external data. A renamed model is among the others.
  const std::vector<DataRange>& RangesOf(const fs::path& file) const;
  // The file holds nothing but data of the folder's models, so it lives on in their results or their copies.
  bool IsOnlyData(const fs::path& file) const { return only_data_.contains(file); }
  // Why the result of `model` cannot have this file's place in the output. Empty if it can.
  std::string FindClaim(const fs::path& file, const fs::path& model) const;

  // With the data files that lie elsewhere, beside the targets of links.
  void ProtectAll(Publisher& publisher) const;

 private:
  Result<> List(const fs::path& folder, bool enters_links, std::vector<fs::path> above);
  Result<> FindData(const std::stop_token& stop_token);

  std::vector<fs::path> folders_;
  std::vector<fs::path> models_;
  std::vector<fs::path> others_;
  std::map<fs::path, std::vector<DataRange>> ranges_;
  std::map<fs::path, std::set<fs::path>> users_;
  std::set<fs::path> only_data_;
};

// Where a model's location leads, by its spelling.
inline fs::path DataPathOf(const fs::path& model, const std::string& location) {
  return (model.parent_path() / location).lexically_normal();
}

}  // namespace whittle::client
