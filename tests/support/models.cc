#include "tests/support/models.h"

#include <onnx/checker.h>
#include <onnx/defs/parser.h>

#include <random>

#include "core/job/job.h"
#include "tests/support/files.h"

namespace whittle::test {
namespace {

Result<std::shared_ptr<const File>> Open(const Files& files, const std::string& name) {
  if (!files.contains(name)) return Fail(Reason::kFileMissing, name + " is missing");
  std::shared_ptr<File> file = WHITTLE_TRY(File::CreateScratch(fs::temp_directory_path()));
  WHITTLE_TRY(file->Append(files.at(name)));
  return file;
}

const RuleStatistics* FindRule(const Summary& summary, std::string_view name) {
  for (const PassTotal& pass : summary.passes) {
    const auto found = std::ranges::find(pass.rules, name, &RuleStatistics::rule_name);
    if (found != pass.rules.end()) return &*found;
  }
  return nullptr;
}

}  // namespace

onnx::ModelProto ParseModel(const std::string& text) {
  const std::string whole = text.contains("ir_version") ? text : "<ir_version: 10, opset_import: [\"\" : 21]>\n" + text;
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, whole.c_str());
  if (!status.IsOK()) throw std::runtime_error(status.ErrorMessage());
  return model;
}

onnx::ModelProto ParseBinary(const std::string& bytes) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes)) throw std::runtime_error("the model does not parse");
  return model;
}

onnx::TensorProto& AddWeight(onnx::ModelProto& model, const std::string& name, const Ints& shape) {
  std::mt19937 random(model.graph().initializer_size());
  std::vector<float> values(CountElements(shape).value_or(0));
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  onnx::TensorProto& tensor = *model.mutable_graph()->add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(onnx::TensorProto::FLOAT);
  tensor.mutable_dims()->Assign(shape.begin(), shape.end());
  tensor.set_raw_data(values.data(), values.size() * sizeof(float));
  return tensor;
}

void MoveToFile(onnx::TensorProto& tensor, const std::string& location, Files& files) {
  const Files entries = {{"location", location},
                         {"offset", std::to_string(files[location].size())},
                         {"length", std::to_string(tensor.raw_data().size())}};
  for (const auto& [key, value] : entries) {
    auto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  files[location] += tensor.raw_data();
  tensor.clear_raw_data();
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
}

Result<ImportedModel> Import(const onnx::ModelProto& model, Files data_files) {
  data_files["model.onnx"] = model.SerializeAsString();
  return ImportModel(WHITTLE_TRY(Open(data_files, "model.onnx")),
                     [&](const std::string& name) { return Open(data_files, name); });
}

int64_t Optimized::Count(const std::string& op_type) const {
  return summary.output.op_counts.contains(op_type) ? summary.output.op_counts.at(op_type) : 0;
}

int64_t Optimized::Applied(std::string_view rule) const {
  const RuleStatistics* found = FindRule(summary, rule);
  return found == nullptr ? 0 : found->applied;
}

std::vector<std::string> Optimized::Declines(std::string_view rule) const {
  std::vector<std::string> reasons;
  if (const RuleStatistics* found = FindRule(summary, rule)) {
    for (const DeclineStatistics& decline : found->declines) reasons.push_back(ToString(decline.refusal));
  }
  return reasons;
}

Result<Optimized> TryOptimize(const Files& files, const Options& options, const Surroundings& surroundings) {
  // One for the process, so that each OpenCL kernel is built once. It is never destroyed, since the driver may go
  // first.
  static auto* backends = new Backends;
  std::map<std::string, std::shared_ptr<File>> results;
  const Job job{.options = options,
                .model = WHITTLE_TRY(Open(files, "model.onnx")),
                .open_data_file = [&](const std::string& name) { return Open(files, name); },
                .create_file = [&](const std::string& name, int64_t /*size_bytes*/) -> Result<std::shared_ptr<File>> {
                  return results[name] = WHITTLE_TRY(File::CreateScratch(fs::temp_directory_path()));
                },
                .scratch = WHITTLE_TRY(File::CreateScratch(fs::temp_directory_path())),
                .catalogue = surroundings.catalogue,
                .stop_token = surroundings.stop_token,
                .verifies_each_commit = true};
  Observer silent;
  Optimized optimized{.summary = WHITTLE_TRY(
                          RunJob(job, *backends, surroundings.observer != nullptr ? *surroundings.observer : silent))};
  for (const auto& [name, file] : results) optimized.files[name] = WHITTLE_TRY(file->Read(0, file->size()));
  return optimized;
}

Optimized Optimize(const onnx::ModelProto& model, const Options& options, Files data_files) {
  data_files["model.onnx"] = model.SerializeAsString();
  Result<Optimized> optimized = TryOptimize(data_files, options);
  if (!optimized) throw std::runtime_error(optimized.error().message);
  return std::move(*optimized);
}

std::string CheckerError(const onnx::ModelProto& model) {
  try {
    onnx::checker::check_model(model);
  } catch (const std::exception& error) {
    return error.what();
  }
  return "";
}

}  // namespace whittle::test
