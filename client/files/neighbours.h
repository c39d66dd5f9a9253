#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/files/paths.h"
#include "core/onnx/locations.h"

namespace whittle::client {

// Whether a file holds nothing but these ranges, and the zeros that align them.
bool HoldsOnly(const File& file, std::vector<DataRange> ranges);

// Knows which models on disk name which data files, whether those exist or not. For a file it looks at all files beside
// it, whatever they are called, and at those with ".onnx" in their names in the folders above. All paths are EntryOf's.
class Neighbours {
 public:
  // A model other than `except` that names the file. One beside it that cannot be read is taken to.
  std::optional<fs::path> FindUser(const fs::path& file, const fs::path& except = {});
  // From now on, the models of this folder count for any file.
  void Include(const fs::path& folder) { Refresh(folder, /*is_thorough=*/true); }

  // Our own changes under a folder lie between these two calls, so that only those of others make us read it again.
  void BeginChanges(const fs::path& folder);
  void NoteReplaced(const fs::path& file);
  void EndChanges(const fs::path& folder);

 private:
  struct Survey {
    std::string stamp;
    bool is_thorough = false;
    size_t entries = 0;
    std::set<fs::path> models;
    std::set<fs::path> unreadable;
  };

  void Refresh(const fs::path& folder, bool is_thorough);
  void DropIfStale(const fs::path& folder);
  void Drop(const fs::path& folder);
  void Learn(const fs::path& entry, Survey& survey);
  void Forget(const fs::path& model);

  std::map<fs::path, Survey> surveys_;
  std::set<fs::path> checked_;  // The folders whose surveys have been found current since BeginChanges.
  // Links in other folders that find the same data as their target. They will lead to its replacement, so the two are
  // one.
  std::map<fs::path, fs::path> target_of_alias_;
  std::map<fs::path, std::set<fs::path>> files_of_model_;
  std::map<fs::path, std::set<fs::path>> models_of_file_;
};

}  // namespace whittle::client
