// The data files that a model names, read from its bytes. It need not be valid or whole, nor need those files exist.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/base/file.h"

namespace whittle {

struct DataRange {
  std::string location;
  int64_t offset = 0;
  int64_t length = 0;  // Zero where the model does not make it plain.
};

// One for each external tensor, as far as the file can be understood.
Result<std::vector<DataRange>> ListDataRanges(const std::shared_ptr<const File>& model);

// Whether a file starts as every writer starts a model.
bool StartsLikeModel(const File& file);

// Writes the model with these locations in place of its own, and all else as it is.
Result<> WriteRelocated(const std::shared_ptr<const File>& model, const std::map<std::string, std::string>& locations,
                        File& target);

// The name of a data file in a result that keeps the input's files: its location without "./" and the like, and
// without the mark of an InterimLocation.
std::string CanonicalLocation(const std::string& location);

// What a data file is called while its own name still belongs to the model that is being replaced. `id` is 16 hex
// digits.
std::string InterimLocation(const std::string& location, const std::string& id);

}  // namespace whittle
