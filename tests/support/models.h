// Makes models, and takes them through core.
#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <stop_token>
#include <string>

#include "core/api/report.h"
#include "core/onnx/import.h"
#include "core/pipeline/catalogue.h"

namespace whittle::test {

// ONNX's text syntax. Without a header, the model has IR 10 and opset 21.
onnx::ModelProto ParseModel(const std::string& text);
onnx::ModelProto ParseBinary(const std::string& bytes);

// Adds a float initializer with seeded values in [-1, 1).
onnx::TensorProto& AddWeight(onnx::ModelProto& model, const std::string& name, const Ints& shape);

// By name. The model is "model.onnx".
using Files = std::map<std::string, std::string>;
// Moves a tensor's data to the end of a data file.
void MoveToFile(onnx::TensorProto& tensor, const std::string& location, Files& files);

// The model keeps its files open, so they need no folder afterwards.
Result<ImportedModel> Import(const onnx::ModelProto& model, Files data_files = {});

struct Optimized {
  onnx::ModelProto model() const { return ParseBinary(bytes()); }
  const std::string& bytes() const { return files.at("model.onnx"); }
  int64_t Count(const std::string& op_type) const;
  int64_t Applied(std::string_view rule) const;
  std::vector<std::string> Declines(std::string_view rule) const;

  Files files;
  Summary summary;
};

struct Surroundings {
  const Catalogue* catalogue = &AllPasses();
  Observer* observer = nullptr;
  std::stop_token stop_token;
};

// Runs the whole job, with the IR verified after each commit.
Result<Optimized> TryOptimize(const Files& files, const Options& options = {}, const Surroundings& surroundings = {});
// Throws on an error.
Optimized Optimize(const onnx::ModelProto& model, const Options& options = {}, Files data_files = {});

// What ONNX's checker says, or nothing if the model is valid.
std::string CheckerError(const onnx::ModelProto& model);

}  // namespace whittle::test
