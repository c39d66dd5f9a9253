#include "client/files/triton.h"

#include <fmt/ranges.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <optional>
#include <ranges>

#include "client/files/paths.h"
#include "core/base/text.h"
#include "triton/model_config.pb.h"

namespace whittle::client {
namespace {

using Sizes = std::vector<int64_t>;
constexpr int64_t kDynamic = -1;

// Triton keeps NAME/config.pbtxt beside NAME/VERSION/model.onnx, which may itself be a folder.
std::optional<fs::path> FindConfig(const fs::path& model) {
  std::error_code ignored;
  fs::path folder = fs::absolute(model, ignored).lexically_normal();
  for (int level = 0; level < 3; ++level) {
    folder = folder.parent_path();
    if (fs::is_regular_file(folder / "config.pbtxt", ignored)) return folder / "config.pbtxt";
  }
  return std::nullopt;
}

// Protobuf can skip an unknown list, as in `instance_group [{...}]`, only if a colon comes before it.
std::string WithColons(std::istream& file, google::protobuf::io::ErrorCollector& errors) {
  using google::protobuf::io::Tokenizer;
  google::protobuf::io::IstreamInputStream input(&file);
  Tokenizer tokens(&input, &errors);
  tokens.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
  std::string text;
  while (tokens.Next()) {
    const bool lacks_colon = tokens.current().text == "[" && tokens.previous().type == Tokenizer::TYPE_IDENTIFIER;
    text += (lacks_colon ? ": " : " ") + tokens.current().text;
  }
  return text;
}

std::optional<triton::ModelConfig> ReadConfig(const fs::path& path) {
  struct Silent final : google::protobuf::io::ErrorCollector {
    void RecordError(int /*line*/, int /*column*/, std::string_view /*message*/) override {}
  } silent;
  std::ifstream file(path);
  google::protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.RecordErrorsTo(&silent);
  triton::ModelConfig config;
  if (!file || !parser.ParseFromString(WithColons(file, silent), &config)) return std::nullopt;
  return config;
}

// Of a type such as "float[batch,1000]". Nothing if it has no shape.
std::optional<Sizes> SizesIn(std::string_view type) {
  if (!type.ends_with(']')) return std::nullopt;
  Sizes sizes;
  std::string size;
  // A dimension's name may be a formula, with commas of its own.
  int depth = 0;
  for (const char each : type.substr(type.find('[') + 1)) {
    if (depth == 0 && (each == ',' || each == ']')) {
      if (!size.empty()) sizes.push_back(ParseInteger(std::exchange(size, {})).value_or(kDynamic));
      continue;
    }
    depth += std::string_view("([").contains(each) ? 1 : std::string_view(")]").contains(each) ? -1 : 0;
    size += each;
  }
  return sizes;
}

// As ONNX names it. A conversion changes no other.
std::string FloatTypeOf(const triton::ModelTensor& tensor) {
  const std::map<int, std::string> names = {
      {triton::TYPE_FP16, "float16"}, {triton::TYPE_BF16, "bfloat16"}, {triton::TYPE_FP32, "float"}};
  return names.contains(tensor.data_type()) ? names.at(tensor.data_type()) : "";
}

// What to change in the entry. Empty if it fits.
std::string FindRemedy(const triton::ModelTensor& tensor, bool has_batches, const std::string& type) {
  if (!FloatTypeOf(tensor).empty() && type.contains('[') && !type.starts_with(FloatTypeOf(tensor) + "["))
    return "change its data_type";
  std::optional<Sizes> sizes = SizesIn(type);
  if (!sizes) return "";
  if (has_batches) {
    if (sizes->empty() || sizes->front() != kDynamic) return "set max_batch_size to 0, and give all of its sizes";
    sizes->erase(sizes->begin());
  }
  const auto accepts = [](int64_t own, int64_t given) { return own == kDynamic || own == given; };
  if (std::ranges::equal(*sizes, tensor.has_reshape() ? tensor.reshape().shape() : tensor.dims(), accepts)) return "";
  return fmt::format("give it the {} [{}]", tensor.has_reshape() ? "reshape" : "dims", fmt::join(*sizes, ", "));
}

// Empty if the change does not matter.
std::string Complaint(const std::optional<triton::ModelConfig>& config, const v1::InterfaceChange& change) {
  const std::string subject = (change.input() ? "the input " : "the output ") + Quoted(change.name());
  if (!config) return subject + " has changed, and config.pbtxt cannot be read; check that it still fits";
  const auto& tensors = change.input() ? config->input() : config->output();
  const auto tensor = std::ranges::find(tensors, change.name(), &triton::ModelTensor::name);
  // Triton fills in a list that is left out, and serves only the outputs that are listed.
  if (tensor == tensors.end()) {
    const bool is_needed = change.input() && !tensors.empty() && change.kind() == v1::InterfaceChange::KIND_ADDED;
    if (is_needed) return subject + " is new; add it to config.pbtxt";
    const std::optional<Sizes> sizes = SizesIn(change.after());
    const bool lacks_batch =
        tensors.empty() && config->max_batch_size() > 0 && sizes && !sizes->empty() && sizes->front() != kDynamic;
    return lacks_batch ? subject + " no longer takes batches; set max_batch_size to 0 in config.pbtxt" : "";
  }
  if (change.after().empty()) return subject + " is gone; remove it from config.pbtxt";
  const std::string remedy = FindRemedy(*tensor, config->max_batch_size() > 0, change.after());
  return remedy.empty() ? ""
                        : fmt::format("Triton will see {} as {}; in config.pbtxt, {}", subject, change.after(), remedy);
}

}  // namespace

void WarnOfTriton(const fs::path& model, v1::Summary& summary) {
  const std::optional<fs::path> path = summary.interface_changes().empty() ? std::nullopt : FindConfig(model);
  if (!path) return;
  const std::optional<triton::ModelConfig> config = ReadConfig(*path);
  for (const v1::InterfaceChange& change : summary.interface_changes()) {
    const std::string complaint = Complaint(config, change);
    if (complaint.empty()) continue;
    v1::Warning& warning = *summary.add_warnings();
    warning.set_code("TRITON_CONFIG");
    warning.set_message(complaint);
  }
}

}  // namespace whittle::client
