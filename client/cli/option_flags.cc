#include "client/cli/option_flags.h"

#include <CLI/CLI.hpp>
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include "core/base/text.h"
#include "rpc/flags.h"
#include "rpc/unit_flags.h"

namespace whittle::cli {
namespace {

using Words = std::vector<std::string>;

constexpr size_t kMaxNameLength = 4096;
constexpr const char* kFoldBatchNormalization = "fold-batch-normalization";

template <class Enum>
void AddChoice(CLI::App& command, const std::string& flag, v1::Options& options, void (v1::Options::*set)(Enum),
               const std::string& help) {
  const auto store = [&options, set](const std::string& word) { (options.*set)(FromFlagValue<Enum>(word)); };
  const std::vector<std::string> values = FlagValues<Enum>();
  command.add_option_function<std::string>(flag, store, fmt::format("{}: {}", help, fmt::join(values, ", ")))
      ->check(CLI::IsMember(values).description(""))
      ->type_name("WORD");
}

int64_t ParseSize(const std::string& text, const std::string& flag, const std::string& example) {
  const int64_t size = ParseInteger(absl::StripAsciiWhitespace(text)).value_or(-1);
  if (size < 0) throw CLI::ValidationError(flag, "write it as in " + example + ", with no leading zero");
  return size;
}

// Names may hold the separator, as TensorFlow's "input:0" does, so the last one counts.
std::pair<std::string, std::string> SplitAtLast(const std::string& text, char separator) {
  const size_t at = text.rfind(separator);
  return at == std::string::npos ? std::pair<std::string, std::string>(text, "?")
                                 : std::pair(text.substr(0, at), text.substr(at + 1));
}

void AddDim(const std::string& text, v1::Options& options) {
  const auto [name, range] = SplitAtLast(text, '=');
  const std::vector<std::string> ends = absl::StrSplit(range, absl::MaxSplits("..", 1));
  const auto parse = [](const std::string& end) { return ParseSize(end, "--dim", "batch=1 or seq=1..512"); };
  v1::DimRange& dim = *options.add_dims();
  dim.set_name(Printable(name));
  dim.set_min(parse(ends.front()));
  dim.set_max(parse(ends.back()));
}

void AddInputShape(const std::string& text, v1::Options& options) {
  // The name can be left out where the model has one input.
  const auto [name, list] = SplitAtLast(text.contains(':') ? text : ":" + text, ':');
  v1::InputShape& shape = *options.add_input_shapes();
  shape.set_name(Printable(name));
  std::vector<std::string> sizes = absl::StrSplit(list, ',');
  // A scalar has no sizes, and Python ends a list of one with a comma.
  if (sizes.back().empty()) sizes.pop_back();
  for (const std::string& size : sizes) shape.add_sizes(ParseSize(size, "--input-shape", "ids:1,128"));
}

// A path may hold an equals sign more easily than a name.
void AddBinding(const std::string& text, v1::Options& options) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('=', 1));
  if (parts.first.empty() || parts.second.empty() || Printable(text, text.size()) != text)
    throw CLI::ValidationError("--bind", "write it as in prompt=prompt.npy");
  v1::Binding& binding = *options.add_binds();
  binding.set_name(parts.first);
  binding.set_file(parts.second);
}

// A flag that may be repeated, with one value each time.
CLI::Option* AddRepeated(CLI::App& command, const std::string& flag, v1::Options& options,
                         void (*add)(const std::string&, v1::Options&), const std::string& help) {
  const auto store = [&options, add](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) add(text, options);
  };
  return command.add_option_function<std::vector<std::string>>(flag, store, help)->allow_extra_args(false);
}

// A flag with one name or several, which are values of the model.
CLI::Option* AddNames(CLI::App& command, const std::string& flag,
                      google::protobuf::RepeatedPtrField<std::string>& names, const std::string& help) {
  const auto store = [&names](const Words& words) {
    for (const std::string& word : words) names.Add(Printable(word, kMaxNameLength));
  };
  return command.add_option_function<Words>(flag, store, help)->type_name("VALUE");
}

void AddSwitch(CLI::App& command, const std::string& flag, v1::Options& options, void (v1::Options::*set)(bool),
               const std::string& help) {
  command.add_flag_callback(flag, [&options, set] { (options.*set)(true); }, help);
}

CLI::Option* AddOpset(CLI::App& command, const std::string& flag, v1::Options& options, const std::string& help) {
  // A server may know newer opsets than this program.
  constexpr int kMaxOpset = 1000;
  return AddCountFlag(command, flag, 1, kMaxOpset, [&options](int opset) { options.set_opset(opset); }, help);
}

void DeclareRewriteFlags(CLI::App& command, v1::Options& options) {
  command.option_defaults()->group("Rewriting and converting (the first word is the default)");
  AddOpset(command, "--opset", options, "Raise the opset, to fuse newer operators");
  AddChoice(command, "--target", options, &v1::Options::set_target, "Operators");
  AddChoice(command, "--numerics", options, &v1::Options::set_numerics, "What answers may differ by");
  AddChoice(command, "--device", options, &v1::Options::set_device, "Where to fold");
  AddChoice(command, "--weights", options, &v1::Options::set_weights, "Where they go");
  const auto set_growth = [&options](const std::string& text) {
    const auto bytes = ParseBytes(text);
    if (!bytes)
      throw CLI::ValidationError("--max-growth",
                                 "give a size such as 0, 500kB or 1.5MiB, with no comma or leading zero");
    options.set_max_growth_bytes(*bytes);
  };
  command
      .add_option_function<std::string>("--max-growth", set_growth, "How much the files may grow (default: up to 1MiB)")
      ->type_name("SIZE");
  const auto skip = [](const std::string& name, v1::Options& all) { all.add_skip(Printable(name)); };
  const auto only = [](const std::string& name, v1::Options& all) { all.add_only(Printable(name)); };
  AddRepeated(command, "--skip", options, skip, "Leave out these passes or rules")->delimiter(',')->type_name("NAME");
  AddRepeated(command, "--only", options, only, "Run only these passes or rules")->delimiter(',')->type_name("NAME");
  AddSwitch(command, "--keep-training", options, &v1::Options::set_keep_training,
            "Keep every Dropout and BatchNormalization");
}

void DeclarePrecisionFlags(CLI::App& command, v1::Options& options) {
  AddChoice(command, "--dtype", options, &v1::Options::set_dtype, "The type to compute in");
  AddChoice(command, "--quantize", options, &v1::Options::set_quantize, "The type of the weights");
  AddCountFlag(
      command, "--block-size", 16, 256, [&options](int size) { options.set_block_size(size); },
      "Weights of int4 that share a scale (default: 32)");
  const auto add_variant = [](const std::string& name, v1::Options& all) { all.add_variants(Printable(name)); };
  AddRepeated(command, "--variants", options, add_variant, "Write several into a folder: fp32,fp16,q8,q4,q4f16")
      ->delimiter(',')
      ->type_name("NAMES");
  AddSwitch(command, "--convert-io", options, &v1::Options::set_convert_io, "Convert float inputs and outputs too");
  const auto set_calibration = [&options](const std::string& path) {
    if (path.empty() || Printable(path, path.size()) != path)
      throw CLI::ValidationError("--calibration", "the file's name is empty, or is not plain text");
    options.set_calibration_file(path);
  };
  command
      .add_option_function<std::string>("--calibration", set_calibration,
                                        "Measure on these inputs (default: made-up ones)")
      ->type_name("FILE.npz");
  DeclareMaxErrorFlag(command, options);
  AddNames(command, "--keep-precision", *options.mutable_keep_precision(),
           "Leave this node or weight as it is; * and ? work")
      ->allow_extra_args(false)
      ->type_name("NAME");
}

void DeclareInterfaceFlags(CLI::App& command, v1::Options& options) {
  command.option_defaults()->group("Inputs, outputs and verifying");
  DeclareSizeFlags(command, options);
  AddRepeated(command, "--bind", options, AddBinding, "Make an input a constant")->type_name("NAME=FILE.npy");
  AddNames(command, "--inputs", *options.mutable_inputs(), "Cut the graph: make these values inputs");
  AddNames(command, "--outputs", *options.mutable_outputs(), "Cut the graph: make these values the outputs");
  AddNames(command, "--unused-output", *options.mutable_unused_output(), "Drop these outputs; * and ? work");
  AddNames(command, "--keep", *options.mutable_keep(), "Make this value survive under its name")
      ->allow_extra_args(false);
  AddSwitch(command, "--freeze-initializers", options, &v1::Options::set_freeze_initializers,
            "Make constants of inputs that have a default");
}

// With no names, onnxsim goes on folding constants and does nothing else.
void SkipOptimization(const Words& names, v1::Options& options) {
  for (const std::string& name : names) {
    if (name.empty()) {
      for (const char* pass : {"prune", "fold"}) options.add_only(pass);
    } else {
      options.add_skip(name == "fuse_bn_into_conv" ? kFoldBatchNormalization : Printable(name));
    }
  }
}

// onnxsim's and OnnxSlim's spellings, where the meaning is the same. The empty group keeps them out of the help.
void DeclarePeerFlags(CLI::App& command, v1::Options& options) {
  command.option_defaults()->group("");
  AddRepeated(command, "--overwrite-input-shape,--input-shapes", options, AddInputShape, "")->allow_extra_args();
  command
      .add_option_function<Words>("--skip-optimization",
                                  [&options](const Words& names) { SkipOptimization(names, options); })
      ->expected(0, -1);
  command.add_flag_callback("--skip-fuse-bn", [&options] { options.add_skip(kFoldBatchNormalization); });
  command.add_flag_callback("--skip-constant-folding", [&options] { options.add_skip("fold"); });
  command.add_flag_callback("--save-as-external-data", [&options] { options.set_weights(v1::WEIGHTS_EXTERNAL); });
  command.add_flag("--dynamic-input-shape,--include-subgraph");
  AddOpset(command, "--target-opset", options, "");
  AddSwitch(command, "--model-check", options, &v1::Options::set_verify, "");
}

}  // namespace

void DeclareSizeFlags(CLI::App& command, v1::Options& options) {
  AddRepeated(command, "--dim", options, AddDim, "Fix a dimension or its range: batch=1, seq=1..512")
      ->delimiter(',')
      ->type_name("NAME=SIZE");
  AddRepeated(command, "--input-shape", options, AddInputShape, "Fix the shape of an input: ids:1,128")
      ->type_name("NAME:SIZES");
  AddSwitch(command, "--last-token", options, &v1::Options::set_last_token,
            "Compute a decoder's logits for the last token alone");
}

void DeclareMaxErrorFlag(CLI::App& command, v1::Options& options) {
  AddRealFlag(
      command, "--max-error", [&options](double value) { options.set_max_error(value); },
      "The loss to allow (default: fp16 0.02, bf16 0.1, quantized 1)")
      ->type_name("E");
}

void DeclareToleranceFlags(CLI::App& command, v1::Options& options) {
  AddRealFlag(
      command, "--rtol", [&options](double value) { options.set_rtol(value); },
      "Relative tolerance (default: by element type)")
      ->type_name("R");
  AddRealFlag(
      command, "--atol", [&options](double value) { options.set_atol(value); },
      "Absolute tolerance (default: R x a typical value)")
      ->type_name("A");
}

void DeclareOptionFlags(CLI::App& command, v1::Options& options) {
  AddSwitch(command, "--dry-run", options, &v1::Options::set_dry_run, "Write no model");
  DeclarePeerFlags(command, options);
  DeclareRewriteFlags(command, options);
  DeclarePrecisionFlags(command, options);
  DeclareInterfaceFlags(command, options);
  AddSwitch(command, "--verify", options, &v1::Options::set_verify,
            "Write the result only if its answers are the same");
  AddSwitch(command, "--allow-unverified", options, &v1::Options::set_allow_unverified,
            "Write it too if they cannot be compared");
  DeclareToleranceFlags(command, options);
}

}  // namespace whittle::cli
