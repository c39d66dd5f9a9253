#include "core/job/producer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/api/precision.h"
#include "core/base/text.h"
#include "core/ir/measure.h"
#include "core/job/explain.h"
#include "core/job/load_check.h"
#include "core/job/precision_change.h"
#include "core/job/stages.h"
#include "core/onnx/locations.h"
#include "core/ops/op_def.h"
#include "core/ops/operands.h"
#include "core/rules/fusion.h"
#include "core/verify/compare.h"

namespace whittle {
namespace {

int64_t GrowthLimit(const Options& options, int64_t input_bytes) {
  constexpr int64_t kUnbounded = int64_t{1} << 60;
  return std::min(options.max_growth_bytes.value_or(std::clamp<int64_t>(input_bytes, 64 << 10, 1 << 20)), kUnbounded);
}

bool IsAttentionThatMayBeEmpty(const Node* node) {
  return node->op() == Op::kAttention && (ops::MayBeEmpty(*node->input(0)) || ops::MayBeEmpty(*node->input(1)));
}

}  // namespace

Producer::Producer(const Job& job, const Options& options, Backends& backends, Observer& next)
    : job_(job), backends_(backends), next_(next), summary_{.version = std::string(Version()), .options = options} {
  summary_.options.verifies |= !options.sample_file.empty();
  summary_.options.device = options.device.value_or(Device::kAuto);
}

Producer::~Producer() = default;

void Producer::OnPass(const PassStatistics& statistics) {
  Accumulate(summary_.passes, statistics);
  for (const FoldStatistics& fold : statistics.folds) Accumulate(summary_.folds, fold);
  next_.OnPass(statistics);
}

void Producer::OnWarning(const Warning& warning) {
  constexpr size_t kMaxWarnings = 50;
  const size_t count = summary_.warnings.size();
  if (count > kMaxWarnings) return;
  const Warning enough{.code = "WARNINGS_OMITTED", .message = "further warnings are left out"};
  next_.OnWarning(summary_.warnings.emplace_back(count < kMaxWarnings ? warning : enough));
}

Result<> Producer::Import() {
  working_ = WHITTLE_TRY(ImportModel(job_.model, job_.open_data_file));
  if (job_.admit_model) WHITTLE_TRY(job_.admit_model(*working_.model));
  const int64_t growth_limit =
      summary_.options.max_growth_bytes.emplace(GrowthLimit(summary_.options, working_.size_bytes));
  export_options_ = {.weights = summary_.options.weights,
                     .data_file_name = summary_.options.data_file_name,
                     .max_bytes = working_.size_bytes + growth_limit};
  // In a larger model, what value_info adds does not show.
  constexpr int64_t kSmallModelBytes = 1 << 20;
  if (working_.size_bytes < kSmallModelBytes) export_options_.max_bytes_with_new_declarations = working_.size_bytes;
  summary_.input = {.size = Measure(*working_.model), .op_counts = CountOps(*working_.model)};
  summary_.input.files.push_back({.name = Printable(job_.model->label()), .size_bytes = job_.model->size()});
  for (const DataFile& data : working_.data_files) {
    summary_.input.files.push_back({.name = Printable(data.location), .size_bytes = data.file->size()});
    const std::string& name = export_options_.input_data_files.emplace_back(CanonicalLocation(data.location));
    if (summary_.options.weights == Weights::kSame && !IsSafeDataFileName(name)) {
      return Fail(Reason::kOptionInvalid,
                  fmt::format("a result cannot have a data file named {}; use --weights external", Quoted(name)));
    }
  }
  interface_ = InterfaceOf(*working_.model);
  const int64_t unbound_bytes = working_.model->estimated_bytes();
  WHITTLE_TRY(SetInterface(*working_.model, job_));
  export_options_.max_bytes += std::max<int64_t>(working_.model->estimated_bytes() - unbound_bytes, 0);
  if (const int64_t opset = working_.model->header().OpsetOf(""); opset > ops::kNewestOpset) {
    OnWarning({.code = "OPSET_TOO_NEW",
               .message = fmt::format("the model's opset {} is newer than {}, the last that this version knows, "
                                      "so its nodes stay as they are",
                                      opset, ops::kNewestOpset)});
  }
  return PrepareLoss();
}

Result<> Producer::PrepareLoss() {
  if (!ChangesPrecision(summary_.options)) return {};
  precision_change_ = std::make_unique<PrecisionChange>(job_, summary_, backends_, *this);
  return precision_change_->Prepare(*working_.model);
}

Result<> Producer::Continue(const Producer& shared) {
  const Options own = summary_.options;
  summary_ = shared.summary_;
  summary_.options = own;
  summary_.options.max_growth_bytes = shared.summary_.options.max_growth_bytes;
  working_ = {.model = shared.working_.model->Clone(),
              .data_files = shared.working_.data_files,
              .size_bytes = shared.working_.size_bytes};
  export_options_ = shared.export_options_;
  export_options_.data_file_name = own.data_file_name;
  interface_ = shared.interface_;
  return PrepareLoss();
}

bool Producer::HasRewritesLeft() const {
  const Options& options = summary_.options;
  const bool has_lowering = options.target == Target::kOnnxRuntime || options.target == Target::kShader;
  return options.opset.value_or(0) > working_.model->header().OpsetOf("") || (has_lowering && Request().lowers);
}

Result<> Producer::ChangePrecision() {
  const int64_t lossless_bytes = working_.model->estimated_bytes();
  std::unique_ptr<Model> result =
      WHITTLE_TRY(precision_change_->Run(*working_.model, Request(), export_options_.declares_inferred_types));
  working_.model = std::move(result);
  // Each new name is written in its consumer too.
  export_options_.max_bytes += 2 * std::max<int64_t>(working_.model->estimated_bytes() - lossless_bytes, 0);
  return {};
}

OptimizeRequest Producer::Request() const {
  return {.options = summary_.options,
          .max_growth_bytes = summary_.options.max_growth_bytes.value_or(0),
          .catalogue = job_.catalogue,
          .scratch = job_.scratch,
          .stop_token = job_.stop_token,
          .lowers = !Converts(summary_.options) && summary_.options.variants.empty(),
          .verifies_each_commit = job_.verifies_each_commit};
}

Result<> Producer::Rewrite() {
  // Asked first, since unrolling removes a body and can still make its sizes plain.
  const bool had_bodies = HasBodies(*working_.model);
  const int64_t opset = working_.model->header().OpsetOf("");
  const OptimizeResult result = WHITTLE_TRY(Optimize(*working_.model, Request(), backends_, *this));
  export_options_.max_bytes += result.exempt_bytes;
  // Both are asked, since an original may load with the runtime's optimizations off and not with them on.
  if (had_bodies || result.has_shape_mismatch || working_.model->header().OpsetOf("") != opset)
    WHITTLE_TRY(KeepLoadable(/*optimizes=*/false, result.has_shape_mismatch));
  return HasFragileQuantizers(*working_.model) ? KeepLoadable(/*optimizes=*/true, /*has_shape_mismatch=*/false)
                                               : Result<>();
}

Result<> Producer::KeepLoadable(bool optimizes, bool has_shape_mismatch) {
  const LoadCheck check{.optimizes = optimizes, .declares_inferred_types = export_options_.declares_inferred_types};
  const runtime::RunResult<> loaded = WHITTLE_TRY(TryToLoad(*working_.model, check, job_));
  return loaded ? Result<>() : Retreat(loaded.error(), optimizes, has_shape_mismatch);
}

// For a result that ONNX Runtime refuses: finds whether the rewrites, the request or the model is the cause.
Result<> Producer::Retreat(const runtime::OrtError& refusal, bool optimizes, bool has_shape_mismatch) {
  Result<ImportedModel> plain = WithRequestOnly();
  // Without the rewrites, a node may remain that the request cannot be applied to.
  if (!plain && plain.error().reason != Reason::kOptionInvalid) return std::unexpected(plain.error());
  if (plain && WHITTLE_TRY(Loads(*plain, optimizes))) return RewriteLess(std::move(*plain), refusal, optimizes);
  if (WHITTLE_TRY(Loads(WHITTLE_TRY(ImportCut(job_)), optimizes))) return RefuseRequest(refusal, optimizes);
  // The model is for another runtime, which may refuse a shape mismatch just as well.
  return plain && has_shape_mismatch ? KeepUnchanged(std::move(*plain), refusal) : Result<>();
}

Result<bool> Producer::Loads(const ImportedModel& imported, bool optimizes) const {
  const LoadCheck check{.optimizes = optimizes, .declares_inferred_types = false};
  return WHITTLE_TRY(TryToLoad(*imported.model, check, job_)).has_value();
}

Result<> Producer::RewriteLess(ImportedModel plain, const runtime::OrtError& refusal, bool optimizes) {
  ForgetPasses();
  ImportedModel cautious = WHITTLE_TRY(WithSizesLeftHidden());
  if (!WHITTLE_TRY(Loads(cautious, optimizes))) return KeepUnchanged(std::move(plain), refusal);
  return Adopt(std::move(cautious), refusal, "its shape subgraphs stay as they are");
}

Result<> Producer::KeepUnchanged(ImportedModel plain, const runtime::OrtError& refusal) {
  ForgetPasses();
  return Adopt(std::move(plain), refusal, "the graph is written unchanged");
}

Result<> Producer::RefuseRequest(const runtime::OrtError& refusal, bool has_fragile_quantizers) const {
  const char* remedy = !summary_.options.opset ? "give other sizes, or none"
                       : has_fragile_quantizers
                           ? "for an int8 QuantizeLinear or DequantizeLinear, give --opset at most 20"
                           : "give a lower --opset, or none";
  return Fail(Reason::kOptionInvalid, fmt::format("ONNX Runtime loads the model, and would refuse the result ({}); {}",
                                                  refusal.message, remedy));
}

Result<ImportedModel> Producer::WithRequestOnly() {
  ImportedModel imported = WHITTLE_TRY(ImportCut(job_));
  WHITTLE_TRY(ApplyRequestOnly(*imported.model, Request(), backends_,
                               /*lowers_for_target=*/true));
  return imported;
}

Result<ImportedModel> Producer::WithSizesLeftHidden() {
  ImportedModel imported = WHITTLE_TRY(ImportCut(job_));
  OptimizeRequest request = Request();
  request.hides_sizes = true;
  WHITTLE_TRY(Optimize(*imported.model, request, backends_, *this));
  return imported;
}

Result<> Producer::Adopt(ImportedModel imported, const runtime::OrtError& refusal, std::string_view consequence) {
  working_ = std::move(imported);
  export_options_.declares_inferred_types = false;
  OnWarning({.code = "KEPT_LOADABLE",
             .message = fmt::format("ONNX Runtime would refuse the fully optimized model ({}), so {}", refusal.message,
                                    consequence)});
  return {};
}

void Producer::ForgetPasses() {
  summary_.passes.clear();
  summary_.folds.clear();
}

Result<EncodedModel> Producer::Encode() {
  EncodedModel encoded = WHITTLE_TRY(EncodeWithinLimit());
  summary_.output = {.size = Measure(*working_.model), .op_counts = CountOps(*working_.model)};
  WarnOfNewAttention();
  summary_.explanations = Explain(*working_.model, summary_);
  summary_.interface_changes = FindInterfaceChanges(interface_, *working_.model);
  for (const EncodedFile& file : encoded.files)
    summary_.output.files.push_back({.name = file.name, .size_bytes = file.contents.size()});
  return encoded;
}

Result<EncodedModel> Producer::EncodeToVerify() const {
  return EncodeModel(*working_.model, {.weights = Weights::kExternal,
                                       .data_file_name = "weights",
                                       .declares_inferred_types = export_options_.declares_inferred_types});
}

// The estimate can miss, as when a short name gives way to a long one in many places. The limit holds all the same.
Result<EncodedModel> Producer::EncodeWithinLimit() {
  EncodedModel optimized = WHITTLE_TRY(EncodeModel(*working_.model, export_options_));
  // What a conversion adds was asked for.
  if (optimized.size_bytes <= export_options_.max_bytes || ChangesPrecision(summary_.options)) return optimized;
  ImportedModel original = WHITTLE_TRY(WithRequestOnly());
  EncodedModel unchanged = WHITTLE_TRY(EncodeModel(*original.model, export_options_));
  const bool keeps_rewrites = optimized.size_bytes <= unchanged.size_bytes;
  WHITTLE_TRY(CheckUnavoidableGrowth(keeps_rewrites ? optimized : unchanged));
  if (keeps_rewrites) return optimized;
  OnWarning({.code = "GROWTH_LIMIT",
             .message = fmt::format("the optimized model is {} past --max-growth, so the graph is written unchanged",
                                    FormatBytes(optimized.size_bytes - export_options_.max_bytes))});
  working_ = std::move(original);
  ForgetPasses();
  return unchanged;
}

// Merely writing a model can take more: for a longer name of its data file, or for an operand that must be inline.
Result<> Producer::CheckUnavoidableGrowth(const EncodedModel& smallest) {
  constexpr int64_t kMaxEncodingOverhead = 64 << 10;
  const int64_t excess = smallest.size_bytes - export_options_.max_bytes;
  if (excess <= 0) return {};
  const std::string cause =
      fmt::format("merely writing the model takes {} more than --max-growth allows", FormatBytes(excess));
  if (excess > smallest.reference_bytes + kMaxEncodingOverhead)
    return Fail(Reason::kOptionInvalid,
                cause + ", as when tensors share their data; raise it, or use --weights external");
  OnWarning({.code = "GROWTH_LIMIT", .message = cause});
  return {};
}

void Producer::WarnOfNewAttention() {
  const auto count = [](const auto& op_counts) {
    return op_counts.contains("Attention") ? op_counts.at("Attention") : 0;
  };
  if (!rules::AsksForFusions(summary_.options) || count(summary_.output.op_counts) <= count(summary_.input.op_counts) ||
      std::ranges::none_of(NodesUnder(working_.model->graph(), Sealed::kSkip), IsAttentionThatMayBeEmpty))
    return;
  OnWarning({.code = "ATTENTION_NEEDS_ELEMENTS",
             .message =
                 "ONNX Runtime's Attention refuses an empty batch or sequence; "
                 "if you run such inputs, give --skip fuse-attention, and otherwise --dim with a range for each"});
}

}  // namespace whittle
