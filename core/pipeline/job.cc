#include "core/pipeline/job.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <ranges>

#include "core/base/sha256.h"
#include "core/base/text.h"
#include "core/ir/measure.h"
#include "core/onnx/export.h"
#include "core/onnx/locations.h"
#include "core/ops/op_def.h"
#include "core/ops/operands.h"
#include "core/passes/catalogue.h"
#include "core/pipeline/explain.h"
#include "core/pipeline/interface.h"
#include "core/pipeline/load_check.h"
#include "core/pipeline/stages.h"
#include "core/pipeline/verification.h"
#include "core/rules/fusion.h"

namespace whittle {
namespace {

// Keeps what it hears for the summary, and passes it on.
class Recorder final : public Observer {
 public:
  Recorder(Summary& summary, Observer& next) : summary_(summary), next_(next) {}

  void OnStage(Stage stage) override { next_.OnStage(stage); }

  void OnRejection(const Summary& summary) override { next_.OnRejection(summary); }

  void OnPass(const PassStatistics& statistics) override {
    Accumulate(summary_.passes, statistics);
    for (const FoldStatistics& fold : statistics.folds) Accumulate(summary_.folds, fold);
    next_.OnPass(statistics);
  }

  void OnWarning(const Warning& warning) override {
    constexpr size_t kMostWarnings = 50;
    const size_t count = summary_.warnings.size();
    if (count > kMostWarnings) return;
    const Warning enough{.code = "WARNINGS_OMITTED", .message = "further warnings are left out"};
    next_.OnWarning(summary_.warnings.emplace_back(count < kMostWarnings ? warning : enough));
  }

 private:
  Summary& summary_;
  Observer& next_;
};

int64_t GrowthLimit(const Options& options, int64_t input_bytes) {
  constexpr int64_t kUnbounded = int64_t{1} << 60;
  return std::min(options.max_growth_bytes.value_or(std::clamp<int64_t>(input_bytes, 64 << 10, 1 << 20)), kUnbounded);
}

// Hashing is slower than copying, so it runs beside it. Few bytes are not worth a thread.
std::future<Result<>> Alongside(int64_t bytes, std::function<Result<>()> hash) {
  constexpr int64_t kFewBytes = int64_t{1} << 20;
  return std::async(bytes > kFewBytes ? std::launch::async : std::launch::deferred, std::move(hash));
}

bool IsAttentionThatMayBeEmpty(const Node* node) {
  return node->op() == Op::kAttention && (ops::MayBeEmpty(*node->input(0)) || ops::MayBeEmpty(*node->input(1)));
}

class JobRun {
 public:
  JobRun(const Job& job, Backends& backends, Observer& observer)
      : job_(job), backends_(backends), recorder_(summary_, observer) {}

  Result<Summary> Run() {
    WHITTLE_TRY(CheckOptions(job_.options));
    summary_.version = Version();
    summary_.options = job_.options;
    summary_.options.verifies |= job_.sample != nullptr;
    const Device device = summary_.options.device.emplace(job_.options.device.value_or(Device::kAuto));
    WHITTLE_TRY(Timed(Stage::kImporting, summary_.import_duration, &JobRun::Import));
    if (device == Device::kOpenCl || device == Device::kGpu) WHITTLE_TRY(backends_.Demand(device));
    WHITTLE_TRY(Timed(Stage::kOptimizing, summary_.optimize_duration, &JobRun::Rewrite));
    WHITTLE_TRY(Timed(Stage::kExporting, summary_.export_duration, &JobRun::Export));
    if (verifier_) WHITTLE_TRY(Verify());
    return std::move(summary_);
  }

 private:
  Result<> Timed(Stage stage, Duration& duration, Result<> (JobRun::*step)()) {
    recorder_.OnStage(stage);
    const Stopwatch stopwatch;
    WHITTLE_TRY((this->*step)());
    duration = stopwatch.elapsed();
    return {};
  }

  Result<> Import() {
    input_ = WHITTLE_TRY(ImportModel(job_.model, job_.open_data_file));
    if (job_.admit_model) WHITTLE_TRY(job_.admit_model(*input_.model));
    growth_limit_ = summary_.options.max_growth_bytes.emplace(GrowthLimit(job_.options, input_.size_bytes));
    export_options_ = {.weights = job_.options.weights,
                       .data_file_name = job_.options.data_file_name,
                       .most_bytes = input_.size_bytes + growth_limit_};
    summary_.input = {.size = Measure(*input_.model), .op_counts = CountOps(*input_.model)};
    summary_.input.files.push_back({.name = Printable(job_.model->label()), .size_bytes = job_.model->size()});
    for (const DataFile& data : input_.data_files) {
      summary_.input.files.push_back({.name = Printable(data.location), .size_bytes = data.file->size()});
      const std::string& name = export_options_.input_data_files.emplace_back(CanonicalLocation(data.location));
      if (job_.options.weights == Weights::kSame && !IsSafeDataFileName(name)) {
        return Fail(Reason::kOptionInvalid,
                    fmt::format("a result cannot have a data file named {}; use --weights external", Quoted(name)));
      }
    }
    interface_ = InterfaceOf(*input_.model);
    const int64_t unbound_bytes = input_.model->estimated_bytes();
    WHITTLE_TRY(SetInterface(*input_.model, job_));
    export_options_.most_bytes += std::max<int64_t>(input_.model->estimated_bytes() - unbound_bytes, 0);
    if (summary_.options.verifies) verifier_ = WHITTLE_TRY(JobVerifier::Prepare(job_));
    if (const int64_t opset = input_.model->header().OpsetOf(""); opset > ops::kNewestOpset) {
      recorder_.OnWarning(
          {.code = "OPSET_TOO_NEW",
           .message = fmt::format("the model's opset {} is newer than {}, the last that this version knows, "
                                  "so its nodes stay as they are",
                                  opset, ops::kNewestOpset)});
    }
    return {};
  }

  OptimizeRequest Request() const {
    // The passes work from an estimate of the model's size, so they get a little less than the limit.
    return {.options = summary_.options,
            .room_bytes = growth_limit_ - growth_limit_ / 16,
            .scratch = job_.scratch,
            .verifies_each_commit = job_.verifies_each_commit};
  }

  Result<> Rewrite() {
    // Asked first, since unrolling removes a body and can still make its sizes plain.
    const bool had_bodies = HasBodies(*input_.model);
    const int64_t opset = input_.model->header().OpsetOf("");
    const OptimizeResult result = WHITTLE_TRY(Optimize(*input_.model, Request(), backends_, recorder_));
    export_options_.most_bytes += result.exempt_bytes;
    const LoadCheck check{.optimizes = HasFragileQuantizers(*input_.model)};
    if (!had_bodies && !result.has_misfit && !check.optimizes && input_.model->header().OpsetOf("") == opset) return {};
    const runtime::RunResult<> loaded = WHITTLE_TRY(TryToLoad(*input_.model, check, *job_.scratch));
    return loaded ? Result<>() : Retreat(loaded.error(), check.optimizes, result.has_misfit);
  }

  // For a result that ONNX Runtime refuses: finds whether the rewrites, the request or the model is the cause.
  Result<> Retreat(const runtime::OrtError& refusal, bool optimizes, bool has_misfit) {
    Result<ImportedModel> plain = WithRequestOnly();
    // Without the rewrites, a node may remain that the request cannot be applied to.
    if (!plain && plain.error().reason != Reason::kOptionInvalid) return std::unexpected(plain.error());
    if (plain && WHITTLE_TRY(Loads(*plain, optimizes))) return RewriteLess(std::move(*plain), refusal, optimizes);
    if (WHITTLE_TRY(Loads(WHITTLE_TRY(ImportCut(job_)), optimizes))) return RefuseRequest(refusal, optimizes);
    // The model is for another runtime, which may refuse a misfit just as well.
    return plain && has_misfit ? KeepUnchanged(std::move(*plain), refusal) : Result<>();
  }

  Result<bool> Loads(const ImportedModel& imported, bool optimizes) const {
    const LoadCheck check{.optimizes = optimizes, .declares_inferred_types = false};
    return WHITTLE_TRY(TryToLoad(*imported.model, check, *job_.scratch)).has_value();
  }

  Result<> RewriteLess(ImportedModel plain, const runtime::OrtError& refusal, bool optimizes) {
    ForgetPasses();
    ImportedModel cautious = WHITTLE_TRY(WithSizesLeftHidden());
    if (!WHITTLE_TRY(Loads(cautious, optimizes))) return KeepUnchanged(std::move(plain), refusal);
    return Adopt(std::move(cautious), refusal, "its shape code stays as it is");
  }

  Result<> KeepUnchanged(ImportedModel plain, const runtime::OrtError& refusal) {
    ForgetPasses();
    return Adopt(std::move(plain), refusal, "the graph is written unchanged");
  }

  Result<> RefuseRequest(const runtime::OrtError& refusal, bool has_fragile_quantizers) const {
    const char* remedy = !job_.options.opset ? "give other sizes, or none"
                         : has_fragile_quantizers
                             ? "for an int8 QuantizeLinear or DequantizeLinear, give --opset at most 20"
                             : "give a lower --opset, or none";
    return Fail(
        Reason::kOptionInvalid,
        fmt::format("ONNX Runtime loads the model, and would refuse the result ({}); {}", refusal.message, remedy));
  }

  Result<ImportedModel> WithRequestOnly() {
    ImportedModel imported = WHITTLE_TRY(ImportCut(job_));
    WHITTLE_TRY(ApplyRequestOnly(*imported.model, {.options = summary_.options, .scratch = job_.scratch}, backends_,
                                 /*lowers_for_target=*/true));
    return imported;
  }

  Result<ImportedModel> WithSizesLeftHidden() {
    ImportedModel imported = WHITTLE_TRY(ImportCut(job_));
    OptimizeRequest request = Request();
    request.hides_sizes = true;
    WHITTLE_TRY(Optimize(*imported.model, request, backends_, recorder_));
    return imported;
  }

  Result<> Adopt(ImportedModel imported, const runtime::OrtError& refusal, std::string_view consequence) {
    input_ = std::move(imported);
    export_options_.declares_inferred_types = false;
    recorder_.OnWarning({.code = "KEPT_LOADABLE",
                         .message = fmt::format("ONNX Runtime would refuse the fully optimized model ({}), so {}",
                                                refusal.message, consequence)});
    return {};
  }

  void ForgetPasses() {
    summary_.passes.clear();
    summary_.folds.clear();
  }

  Result<> Export() {
    const EncodedModel encoded = WHITTLE_TRY(EncodeWithinLimit());
    summary_.output = {.size = Measure(*input_.model), .op_counts = CountOps(*input_.model)};
    WarnOfNewAttention();
    summary_.explanations = Explain(*input_.model, summary_);
    summary_.interface_changes = FindInterfaceChanges(interface_, *input_.model);
    for (const EncodedFile& file : encoded.files)
      summary_.output.files.push_back({.name = file.name, .size_bytes = file.contents.size()});
    auto inputs_hashed =
        Alongside(job_.digests == Digests::kOfAll ? input_.size_bytes : 0, [&] { return HashInputs(); });
    auto results_hashed =
        Alongside(job_.digests == Digests::kNone ? 0 : encoded.size_bytes, [&] { return HashResults(encoded); });
    if (!job_.options.is_dry_run) results_ = WHITTLE_TRY(WriteFiles(encoded, job_.create_file));
    if (job_.options.is_dry_run && verifier_) results_ = WHITTLE_TRY(WriteToScratch(encoded, *job_.scratch));
    WHITTLE_TRY(inputs_hashed.get());
    return results_hashed.get();
  }

  Result<> HashInputs() {
    if (job_.digests != Digests::kOfAll) return {};
    summary_.input.files.front().sha256 = WHITTLE_TRY(Sha256Of(*job_.model));
    for (auto&& [file, data] : std::views::zip(std::views::drop(summary_.input.files, 1), input_.data_files))
      file.sha256 = WHITTLE_TRY(Sha256Of(*data.file));
    return {};
  }

  Result<> HashResults(const EncodedModel& encoded) {
    if (job_.digests == Digests::kNone || job_.options.is_dry_run) return {};
    for (auto&& [file, result] : std::views::zip(summary_.output.files, encoded.files))
      file.sha256 = WHITTLE_TRY(result.contents.Digest());
    return {};
  }

  void WarnOfNewAttention() {
    const auto count = [](const auto& op_counts) {
      return op_counts.contains("Attention") ? op_counts.at("Attention") : 0;
    };
    if (!rules::AsksForFusions(job_.options) || count(summary_.output.op_counts) <= count(summary_.input.op_counts) ||
        std::ranges::none_of(NodesUnder(input_.model->graph(), Sealed::kSkip), IsAttentionThatMayBeEmpty))
      return;
    recorder_.OnWarning(
        {.code = "ATTENTION_NEEDS_ELEMENTS",
         .message = "ONNX Runtime's Attention refuses an empty batch or sequence; "
                    "if you run such inputs, give --skip fuse-attention, and otherwise --dim with a range for each"});
  }

  // It runs the files as they were written, which are the caller's to throw away if it fails.
  Result<> Verify() {
    recorder_.OnStage(Stage::kVerifying);
    Verification& verification = summary_.verification.emplace(WHITTLE_TRY(verifier_->Check(AsModelFiles(results_))));
    if (verification.verdict == Verdict::kPassed) return {};
    const bool is_faulty = verifier_->IsResultFaulty(verification);
    if (!is_faulty && job_.options.allows_unverified) {
      recorder_.OnWarning(
          {.code = "NOT_VERIFIED", .message = "the answers were not checked, since " + verification.reason});
      return {};
    }
    // The verdict stands whatever becomes of the search, which takes long and needs disk.
    recorder_.OnRejection(summary_);
    if (is_faulty)
      verification.culprits = verifier_->FindCulprits(Request(), backends_).value_or(std::vector<Culprit>());
    if (!verification.culprits.empty()) recorder_.OnRejection(summary_);
    return Enforce(verification, /*can_be_waived=*/!is_faulty);
  }

  // The estimate can miss, as when a short name gives way to a long one in many places. The limit holds all the same.
  Result<EncodedModel> EncodeWithinLimit() {
    EncodedModel optimized = WHITTLE_TRY(EncodeModel(*input_.model, export_options_));
    if (optimized.size_bytes <= export_options_.most_bytes) return optimized;
    ImportedModel original = WHITTLE_TRY(WithRequestOnly());
    EncodedModel unchanged = WHITTLE_TRY(EncodeModel(*original.model, export_options_));
    const bool keeps_rewrites = optimized.size_bytes <= unchanged.size_bytes;
    WHITTLE_TRY(CheckUnavoidableGrowth(keeps_rewrites ? optimized : unchanged));
    if (keeps_rewrites) return optimized;
    recorder_.OnWarning(
        {.code = "GROWTH_LIMIT",
         .message = fmt::format("the optimized model is {} past --max-growth, so the graph is written unchanged",
                                FormatBytes(optimized.size_bytes - export_options_.most_bytes))});
    input_ = std::move(original);
    ForgetPasses();
    return unchanged;
  }

  // Merely writing a model can take more: for a longer name of its data file, or for an operand that must be inline.
  Result<> CheckUnavoidableGrowth(const EncodedModel& smallest) {
    constexpr int64_t kMaxSpellingBytes = 64 << 10;
    const int64_t excess = smallest.size_bytes - export_options_.most_bytes;
    if (excess <= 0) return {};
    const std::string cause =
        fmt::format("merely writing the model takes {} more than --max-growth allows", FormatBytes(excess));
    if (excess > smallest.reference_bytes + kMaxSpellingBytes)
      return Fail(Reason::kOptionInvalid,
                  cause + ", as when tensors share their data; raise it, or use --weights external");
    recorder_.OnWarning({.code = "GROWTH_LIMIT", .message = cause});
    return {};
  }

  const Job& job_;
  Backends& backends_;
  Summary summary_;
  Recorder recorder_;
  ImportedModel input_;
  ExportOptions export_options_;
  int64_t growth_limit_ = 0;
  std::vector<InterfaceEntry> interface_;  // The original's.
  std::unique_ptr<JobVerifier> verifier_;
  NamedFiles results_;
};

}  // namespace

bool IsSafeDataFileName(const std::string& name) {
  return !name.empty() && name == CanonicalLocation(name) && name != kResultModelName && name != "." && name != ".." &&
         !name.starts_with('/') && !name.starts_with("../") && !name.ends_with('/') && !name.contains('\0');
}

Result<> CheckOptions(const Options& options) {
  WHITTLE_TRY(SelectPasses(options));
  if (options.max_growth_bytes.value_or(0) < 0)
    return Fail(Reason::kOptionInvalid, "the growth limit is negative; give 0 or more");
  if (options.opset && (*options.opset < 1 || *options.opset > ops::kNewestOpset)) {
    return Fail(Reason::kOptionInvalid,
                fmt::format("opset {} is not known; give --opset at most {}", *options.opset, ops::kNewestOpset));
  }
  for (const double tolerance : {options.relative_tolerance.value_or(0), options.absolute_tolerance.value_or(0)}) {
    if (tolerance < 0 || !std::isfinite(tolerance))
      return Fail(Reason::kOptionInvalid, "a tolerance is negative or no number; give --rtol and --atol 0 or more");
  }
  if (!IsSafeDataFileName(options.data_file_name)) {
    return Fail(Reason::kOptionInvalid,
                fmt::format("a result cannot have a data file named {}; give a plain name, such as "
                            "model.onnx.data",
                            Quoted(options.data_file_name)));
  }
  return {};
}

Result<Summary> RunJob(const Job& job, Backends& backends, Observer& observer) {
  try {
    return JobRun(job, backends, observer).Run();
  } catch (const std::bad_alloc&) {
    return Fail(Reason::kMemoryLimit, "the job ran out of memory; give it more, or use --skip materialize");
  } catch (const std::exception& error) {
    return Fail(
        Reason::kInvariantBroken,
        fmt::format("Whittle has a bug: {}; please report it, and meanwhile try --skip", Printable(error.what(), 500)));
  }
}

}  // namespace whittle
