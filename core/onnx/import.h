#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/ir/model.h"

namespace whittle {

// Opens the file that an external tensor's `location` names. It is called once for each location.
using OpenDataFile = std::function<Result<std::shared_ptr<const File>>(const std::string& location)>;

struct DataFile {
  std::string location;
  std::shared_ptr<const File> file;
};

struct ImportedModel {
  std::unique_ptr<Model> model;
  std::vector<DataFile> data_files;  // In order of first use.
  int64_t size_bytes = 0;            // Of its files, as they lie on disk.
};

// Reads and checks a model. Large tensors stay ranges of their files, and are not read.
Result<ImportedModel> ImportModel(const std::shared_ptr<const File>& file, const OpenDataFile& open_data_file);

}  // namespace whittle
