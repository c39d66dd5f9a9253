#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "client/files/paths.h"
#include "core/base/error.h"
#include "core/base/file.h"
#include "core/onnx/import.h"
#include "core/onnx/locations.h"

namespace whittle::client {

// A model on the user's disk, and those of its data files that have been opened.
class InputFiles {
 public:
  static Result<InputFiles> Open(const fs::path& model);

  const std::shared_ptr<const File>& model() const { return model_; }
  // Links are followed, as a Hugging Face cache needs. But a model must not be able to pull any file of the
  // user's into a result, so the file must end up under the model's folder or that of its resolved path,
  // or among the blobs of the cache that the model lies in.
  // A location gives the same file each time, and never one that belongs to the model's successor.
  Result<std::shared_ptr<const File>> OpenData(const std::string& location);
  // Opens each data file that can be opened, and gives what the model names. A broken model is left for its import to
  // report.
  std::vector<DataRange> OpenAllData();
  Result<ImportedModel> Import();

  // The model, and the data files that have been opened.
  std::vector<std::shared_ptr<const File>> files() const;

  // What was read of a file that changed meanwhile is a mixture.
  Result<> CheckUnwritten() const;
  // Whether each name still leads to the file that was opened.
  Result<> CheckUnreplaced() const;

 private:
  Result<std::shared_ptr<const File>> Find(const std::string& location) const;

  fs::path path_;
  std::shared_ptr<const File> model_;
  fs::path resolved_folder_;
  std::map<std::string, std::shared_ptr<const File>> data_;
};

// A file that an option names.
Result<std::shared_ptr<const File>> OpenAttachment(const fs::path& path);

}  // namespace whittle::client
