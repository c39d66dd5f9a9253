#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "core/api/options.h"
#include "core/base/error.h"
#include "core/ir/model.h"
#include "core/onnx/output_segments.h"

namespace whittle {

struct ExportOptions {
  Weights weights = Weights::kAuto;
  std::string data_file_name;
  std::vector<std::string> input_data_files;  // Canonical locations.
  // Inferred value_info, and then padding, are written only as far as they keep EncodedModel::size_bytes within this.
  int64_t max_bytes = std::numeric_limits<int64_t>::max();
  bool declares_inferred_types = true;
  // Values that the input left undeclared get a value_info only if the whole then stays within this.
  int64_t max_bytes_with_new_declarations = std::numeric_limits<int64_t>::max();
};

struct EncodedFile {
  std::string name;
  OutputSegments contents;
};

struct EncodedModel {
  std::vector<EncodedFile> files;  // The model comes first.
  int64_t size_bytes = 0;          // Of all files.
  int64_t reference_bytes = 0;     // The part of that which says where in a data file each tensor lies.
};

// Lays out the files of a model, and reads no weight.
Result<EncodedModel> EncodeModel(const Model& model, const ExportOptions& options);

}  // namespace whittle
