#include "rpc/convert.h"

#include <algorithm>
#include <limits>

#include "core/base/text.h"
#include "rpc/durations.h"

namespace whittle {
namespace {

// Core's enums list their values in the protocol's order, without the unspecified one.
static_assert(static_cast<int>(Device::kGpu) + 1 == v1::Device_MAX);
static_assert(static_cast<int>(Numerics::kExact) + 1 == v1::Numerics_MAX);
static_assert(static_cast<int>(Weights::kSame) + 1 == v1::Weights_MAX);
static_assert(static_cast<int>(Target::kShader) + 1 == v1::Target_MAX);
static_assert(static_cast<int>(Precision::kFloat32) + 1 == v1::Dtype_MAX);
static_assert(static_cast<int>(WeightType::kInt4) + 1 == v1::Quantize_MAX);
static_assert(static_cast<int>(Stage::kMeasuring) + 1 == v1::Stage_MAX);
static_assert(static_cast<int>(OutputError::Metric::kDisagreement) + 1 == v1::OutputError::Metric_MAX);
static_assert(static_cast<int>(Verdict::kNotChecked) + 1 == v1::Verdict_MAX);
static_assert(static_cast<int>(InterfaceChange::Kind::kInferable) + 1 == v1::InterfaceChange::Kind_MAX);

template <class ProtoEnum, class Enum>
ProtoEnum EnumToProto(Enum value) {
  return static_cast<ProtoEnum>(static_cast<int>(value) + 1);
}

// Unspecified gives the first value.
template <class Enum>
Enum EnumFromProto(int value) {
  return static_cast<Enum>(std::max(value - 1, 0));
}

int32_t Narrow(int64_t count) {
  return static_cast<int32_t>(std::min<int64_t>(count, std::numeric_limits<int32_t>::max()));
}

void Fill(Duration from, google::protobuf::Duration& to) { to = ToProto(from); }

void Fill(const GraphSize& from, v1::GraphSize& to) {
  to.set_nodes(Narrow(from.nodes));
  to.set_constants(Narrow(from.constants));
  to.set_constant_bytes(from.constant_bytes);
  to.set_float32_bytes(from.float32_bytes);
}

void Fill(const RuleStatistics& from, v1::RuleStatistics& to) {
  to.set_rule_name(from.rule_name);
  to.set_applied(Narrow(from.applied));
  for (const DeclineStatistics& decline : from.declines) {
    v1::DeclineStatistics& entry = *to.add_declines();
    entry.set_reason(ToString(decline.refusal));
    entry.set_count(Narrow(decline.count));
    entry.set_example_node(decline.example_node);
  }
}

void Fill(const FoldStatistics& from, v1::FoldStatistics& to) {
  to.set_backend(from.backend);
  to.set_device_name(from.device_name);
  to.set_nodes(Narrow(from.nodes));
  to.set_bytes(from.bytes);
  Fill(from.duration, *to.mutable_duration());
}

void Fill(const PassTotal& from, v1::PassTotal& to) {
  to.set_pass_name(from.pass_name);
  to.set_runs(from.runs);
  Fill(from.duration, *to.mutable_duration());
  to.set_nodes_removed(Narrow(from.nodes_removed));
  for (const RuleStatistics& rule : from.rules) Fill(rule, *to.add_rules());
}

void Fill(const Warning& from, v1::Warning& to) {
  to.set_code(from.code);
  to.set_message(from.message);
}

void Fill(const ModelSummary& from, v1::ModelSummary& to) {
  for (const FileInfo& file : from.files) {
    v1::File& entry = *to.add_files();
    entry.set_name(file.name);
    entry.set_size_bytes(file.size_bytes);
    entry.set_sha256(file.sha256);
  }
  Fill(from.size, *to.mutable_size());
  for (const auto& [name, count] : from.op_counts) (*to.mutable_op_counts())[name] = Narrow(count);
}

void Fill(const OutputCheck& from, v1::OutputCheck& to) {
  to.set_name(from.name);
  to.set_verdict(EnumToProto<v1::Verdict>(from.verdict));
  to.set_largest_error(from.largest_error);
  to.set_relative_tolerance(from.relative_tolerance);
  to.set_absolute_tolerance(from.absolute_tolerance);
  to.set_remark(from.remark);
}

void Fill(const OutputError& from, v1::OutputError& to) {
  to.set_name(from.name);
  to.set_metric(EnumToProto<v1::OutputError::Metric>(from.metric));
  to.set_error(from.error);
  if (from.metric == OutputError::Metric::kDisagreement) to.set_agreement(1 - from.error);
}

void Fill(const KeptRegion& from, v1::KeptRegion& to) {
  to.mutable_reasons()->Assign(from.reasons.begin(), from.reasons.end());
  to.set_example_node(from.example_node);
  to.set_nodes(Narrow(from.nodes));
  to.set_products(Narrow(from.products));
  to.set_largest(from.largest);
}

void Fill(const LayerRange& from, v1::LayerRange& to) {
  to.set_node(from.node);
  to.set_largest(from.largest);
  to.set_mean(from.mean);
  to.set_converted(from.is_converted);
  to.set_scale_exponent(from.scale_exponent);
}

void Fill(const Conversion& from, v1::Conversion& to) {
  to.set_converted_nodes(Narrow(from.converted_nodes));
  to.set_kept_nodes(Narrow(from.kept_nodes));
  to.set_converted_products(Narrow(from.converted_products));
  to.set_kept_products(Narrow(from.kept_products));
  to.set_rescaled_products(Narrow(from.rescaled_products));
  to.set_added_casts(Narrow(from.added_casts));
  to.set_measuring_runs(Narrow(from.measuring_runs));
  for (const KeptRegion& region : from.regions) Fill(region, *to.add_regions());
  for (const LayerRange& layer : from.layers) Fill(layer, *to.add_layers());
}

void Fill(const QuantizedWeight& from, v1::QuantizedWeight& to) {
  to.set_name(from.name);
  to.set_node(from.node);
  to.set_elements(from.elements);
  to.set_bits(from.bits);
  to.set_bytes(from.bytes);
  to.set_error_share(from.error_share);
  to.set_form(from.form);
  to.set_reason(from.reason);
}

void Fill(const Quantization& from, v1::Quantization& to) {
  to.set_int4_weights(Narrow(from.int4_weights));
  to.set_int8_weights(Narrow(from.int8_weights));
  to.set_kept_weights(Narrow(from.kept_weights));
  to.set_input_bytes(from.input_bytes);
  to.set_output_bytes(from.output_bytes);
  to.set_tied_weights(Narrow(from.tied_weights));
  to.set_smoothed_inputs(Narrow(from.smoothed_inputs));
  to.set_row_scaled_inputs(Narrow(from.row_scaled_inputs));
  to.set_error_feedback(from.has_error_feedback);
  to.set_measuring_runs(Narrow(from.measuring_runs));
  for (const QuantizedWeight& weight : from.weights) Fill(weight, *to.add_weights());
}

void Fill(const Explanation& from, v1::Explanation& to) {
  to.set_reason(from.reason);
  to.set_flag(from.flag);
  to.set_count(Narrow(from.count));
  to.set_example_node(from.example_node);
  to.set_rule_name(from.rule_name);
}

void Fill(const InterfaceChange& from, v1::InterfaceChange& to) {
  to.set_name(from.name);
  to.set_input(from.is_input);
  to.set_kind(EnumToProto<v1::InterfaceChange::Kind>(from.kind));
  to.set_before(from.before);
  to.set_after(from.after);
}

void Fill(const Options& from, v1::Options& to) {
  if (from.device) to.set_device(EnumToProto<v1::Device>(*from.device));
  to.set_numerics(EnumToProto<v1::Numerics>(from.numerics));
  to.set_weights(EnumToProto<v1::Weights>(from.weights));
  if (from.max_growth_bytes) to.set_max_growth_bytes(*from.max_growth_bytes);
  to.mutable_skip()->Assign(from.skip.begin(), from.skip.end());
  to.mutable_only()->Assign(from.only.begin(), from.only.end());
  to.set_data_file_name(Printable(from.data_file_name));
  for (const DimRange& dim : from.dims) {
    v1::DimRange& entry = *to.add_dims();
    entry.set_name(Printable(dim.name));
    entry.set_min(dim.min);
    entry.set_max(dim.max);
  }
  for (const InputShape& shape : from.input_shapes) {
    v1::InputShape& entry = *to.add_input_shapes();
    entry.set_name(Printable(shape.name));
    entry.mutable_sizes()->Assign(shape.sizes.begin(), shape.sizes.end());
  }
  to.set_target(EnumToProto<v1::Target>(from.target));
  if (from.opset) to.set_opset(Narrow(*from.opset));
  to.set_keep_training(from.keeps_training);
  to.set_freeze_initializers(from.freezes_initializers);
  to.set_last_token(from.keeps_last_token);
  for (const std::string& name : from.keep) to.add_keep(Printable(name));
  to.set_verify(from.verifies);
  to.set_allow_unverified(from.allows_unverified);
  if (from.relative_tolerance) to.set_rtol(*from.relative_tolerance);
  if (from.absolute_tolerance) to.set_atol(*from.absolute_tolerance);
  to.set_dry_run(from.is_dry_run);
  for (const std::string& name : from.inputs) to.add_inputs(Printable(name));
  for (const std::string& name : from.outputs) to.add_outputs(Printable(name));
  for (const std::string& name : from.unused_outputs) to.add_unused_output(Printable(name));
  for (const Binding& binding : from.bindings) {
    v1::Binding& entry = *to.add_binds();
    entry.set_name(Printable(binding.name));
    entry.set_file(Printable(binding.file));
  }
  to.set_dtype(EnumToProto<v1::Dtype>(from.precision));
  to.set_convert_io(from.converts_io);
  to.set_calibration_file(Printable(from.calibration_file));
  if (from.max_error) to.set_max_error(*from.max_error);
  for (const std::string& name : from.keep_precision) to.add_keep_precision(Printable(name));
  to.set_quantize(EnumToProto<v1::Quantize>(from.quantize));
  if (from.block_size) to.set_block_size(Narrow(*from.block_size));
  for (const std::string& name : from.variants) to.add_variants(Printable(name));
  for (const std::string& name : from.variant_data_file_names) to.add_variant_data_file_names(Printable(name));
}

}  // namespace

Result<Options> FromProto(const v1::Options& proto) {
  if (!proto.unknown_fields().empty() || !v1::Device_IsValid(proto.device()) ||
      !v1::Numerics_IsValid(proto.numerics()) || !v1::Weights_IsValid(proto.weights()) ||
      !v1::Target_IsValid(proto.target()) || !v1::Dtype_IsValid(proto.dtype()) ||
      !v1::Quantize_IsValid(proto.quantize())) {
    return Fail(Reason::kOptionInvalid, "the request has an option that version " + std::string(Version()) +
                                            " does not know; leave it out, or upgrade the server");
  }
  Options options{
      .numerics = EnumFromProto<Numerics>(proto.numerics()),
      .weights = EnumFromProto<Weights>(proto.weights()),
      .skip = {proto.skip().begin(), proto.skip().end()},
      .only = {proto.only().begin(), proto.only().end()},
      .target = EnumFromProto<Target>(proto.target()),
      .keeps_training = proto.keep_training(),
      .freezes_initializers = proto.freeze_initializers(),
      .keeps_last_token = proto.last_token(),
      .keep = {proto.keep().begin(), proto.keep().end()},
      .verifies = proto.verify() || proto.allow_unverified() || proto.has_rtol() || proto.has_atol(),
      .allows_unverified = proto.allow_unverified(),
      .is_dry_run = proto.dry_run(),
      .inputs = {proto.inputs().begin(), proto.inputs().end()},
      .outputs = {proto.outputs().begin(), proto.outputs().end()},
      .unused_outputs = {proto.unused_output().begin(), proto.unused_output().end()},
      .precision = EnumFromProto<Precision>(proto.dtype()),
      .converts_io = proto.convert_io(),
      .calibration_file = proto.calibration_file(),
      .keep_precision = {proto.keep_precision().begin(), proto.keep_precision().end()},
      .quantize = EnumFromProto<WeightType>(proto.quantize()),
      .variants = {proto.variants().begin(), proto.variants().end()},
      .variant_data_file_names = {proto.variant_data_file_names().begin(), proto.variant_data_file_names().end()}};
  if (proto.has_block_size()) options.block_size = proto.block_size();
  if (proto.has_max_error()) options.max_error = proto.max_error();
  if (proto.has_rtol()) options.relative_tolerance = proto.rtol();
  if (proto.has_atol()) options.absolute_tolerance = proto.atol();
  if (proto.has_opset()) options.opset = proto.opset();
  if (proto.device() != v1::DEVICE_UNSPECIFIED) options.device = EnumFromProto<Device>(proto.device());
  if (proto.has_max_growth_bytes()) options.max_growth_bytes = proto.max_growth_bytes();
  if (!proto.data_file_name().empty()) options.data_file_name = proto.data_file_name();
  for (const v1::DimRange& dim : proto.dims())
    options.dims.push_back({.name = dim.name(), .min = dim.min(), .max = dim.has_max() ? dim.max() : dim.min()});
  for (const v1::InputShape& shape : proto.input_shapes()) {
    options.input_shapes.push_back({.name = shape.name(), .sizes = {shape.sizes().begin(), shape.sizes().end()}});
  }
  for (const v1::Binding& binding : proto.binds())
    options.bindings.push_back({.name = binding.name(), .file = binding.file(), .npy = binding.npy()});
  return options;
}

Result<Options> FromProto(const v1::UploadStart& start) {
  Options options = WHITTLE_TRY(FromProto(start.options()));
  options.sample_file = start.sample_file();
  return options;
}

v1::Summary ToProto(const Summary& summary) {
  v1::Summary proto;
  proto.set_version(summary.version);
  Fill(summary.options, *proto.mutable_options());
  Fill(summary.input, *proto.mutable_input());
  Fill(summary.output, *proto.mutable_output());
  for (const PassTotal& pass : summary.passes) Fill(pass, *proto.add_passes());
  for (const FoldStatistics& fold : summary.folds) Fill(fold, *proto.add_folds());
  for (const Warning& warning : summary.warnings) Fill(warning, *proto.add_warnings());
  Fill(summary.import_duration, *proto.mutable_import_duration());
  Fill(summary.optimize_duration, *proto.mutable_optimize_duration());
  Fill(summary.export_duration, *proto.mutable_export_duration());
  if (summary.verification) *proto.mutable_verification() = ToProto(*summary.verification);
  for (const Explanation& explanation : summary.explanations) Fill(explanation, *proto.add_explanations());
  for (const InterfaceChange& change : summary.interface_changes) Fill(change, *proto.add_interface_changes());
  if (summary.conversion) Fill(*summary.conversion, *proto.mutable_conversion());
  if (summary.accuracy) *proto.mutable_accuracy() = ToProto(*summary.accuracy);
  if (summary.quantization) Fill(*summary.quantization, *proto.mutable_quantization());
  if (summary.failure) *proto.mutable_failure() = ToProto(*summary.failure);
  proto.set_variant(summary.variant);
  for (const Summary& variant : summary.variants) *proto.add_variants() = ToProto(variant);
  return proto;
}

v1::Verification ToProto(const Verification& verification) {
  v1::Verification proto;
  proto.set_verdict(EnumToProto<v1::Verdict>(verification.verdict));
  proto.set_reason(verification.reason());
  for (const OutputCheck& check : verification.outputs) Fill(check, *proto.add_outputs());
  proto.mutable_trials()->Assign(verification.trials.begin(), verification.trials.end());
  for (const auto& [rule_name, node] : verification.culprits) {
    v1::Culprit& culprit = *proto.add_culprits();
    culprit.set_rule_name(rule_name);
    culprit.set_node(node);
  }
  proto.set_runtime_version(verification.runtime_version);
  Fill(verification.duration, *proto.mutable_duration());
  return proto;
}

v1::Accuracy ToProto(const Accuracy& accuracy) {
  v1::Accuracy proto;
  proto.set_verdict(EnumToProto<v1::Verdict>(accuracy.verdict));
  proto.set_reason(accuracy.reason());
  proto.set_max_error(accuracy.max_error);
  for (const OutputError& output : accuracy.outputs) Fill(output, *proto.add_outputs());
  proto.mutable_trials()->Assign(accuracy.trials.begin(), accuracy.trials.end());
  proto.set_real_inputs(accuracy.has_real_inputs);
  proto.set_first_overflow(accuracy.first_overflow);
  proto.set_overflow_magnitude(accuracy.overflow_magnitude);
  return proto;
}

v1::Failure ToProto(const Error& error) {
  v1::Failure failure;
  failure.set_reason(NameOf(error.reason));
  failure.set_message(Printable(error.message, error.message.size()));
  return failure;
}

Error FromProto(const v1::Failure& failure) {
  return {.reason = ReasonNamed(failure.reason()).value_or(Reason::kInvariantBroken), .message = failure.message()};
}

void AddRewrites(std::span<const RewriteInfo> rewrites, v1::GetCapabilitiesResponse& capabilities) {
  for (const RewriteInfo& rewrite : rewrites) {
    v1::Rewrite& entry = *capabilities.add_rewrites();
    entry.set_pass_name(rewrite.pass_name);
    entry.set_rule_name(rewrite.rule_name);
    entry.set_description(rewrite.description);
  }
}

void EventObserver::Send(v1::Event& event) const {
  event.set_variant(variant_);
  send_(event);
}

void EventObserver::OnStage(Stage stage) {
  v1::Event event;
  event.mutable_progress()->set_stage(EnumToProto<v1::Stage>(stage));
  Send(event);
}

void EventObserver::OnMeasuring(const MeasuringProgress& progress) {
  v1::Event event;
  v1::Progress& proto = *event.mutable_progress();
  proto.set_stage(v1::STAGE_MEASURING);
  proto.set_run(progress.run);
  proto.set_trial(progress.trial);
  proto.set_trials(progress.trials);
  Send(event);
}

void EventObserver::OnPass(const PassStatistics& statistics) {
  v1::Event event;
  v1::PassStatistics& proto = *event.mutable_pass_statistics();
  proto.set_pass_name(statistics.pass_name);
  proto.set_round(statistics.round);
  Fill(statistics.duration, *proto.mutable_duration());
  Fill(statistics.input, *proto.mutable_input());
  Fill(statistics.output, *proto.mutable_output());
  for (const RuleStatistics& rule : statistics.rules) Fill(rule, *proto.add_rules());
  for (const FoldStatistics& fold : statistics.folds) Fill(fold, *proto.add_folds());
  Send(event);
}

void EventObserver::OnRejection(const Summary& summary) {
  v1::Event event;
  *event.mutable_rejection() = ToProto(summary);
  Send(event);
}

void EventObserver::OnWarning(const Warning& warning) {
  v1::Event event;
  Fill(warning, *event.mutable_warning());
  Send(event);
}

}  // namespace whittle
