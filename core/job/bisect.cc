#include "core/job/bisect.h"

#include <optional>
#include <utility>

#include "core/job/stages.h"

namespace whittle {
namespace {

// Lists the rewrites of a run, and keeps the model as it is after one of them. An encoded model holds ranges of
// files, which stay as they are while the passes go on.
class Watcher final : public Observer {
 public:
  Watcher(const Model& model, std::optional<size_t> moment) : model_(model), moment_(moment) {}

  void OnRewrite(std::string_view rule_name, const Node& root) override {
    rewrites_.push_back({.rule_name = std::string(rule_name), .node = Describe(root)});
    if (rewrites_.size() == moment_) snapshot_ = EncodeForRuntime(model_);
  }

  const std::vector<Culprit>& rewrites() const { return rewrites_; }
  // If the moment never came, the model as it is now.
  Result<EncodedModel> TakeSnapshot() { return snapshot_ ? std::move(*snapshot_) : EncodeForRuntime(model_); }

 private:
  const Model& model_;
  std::optional<size_t> moment_;
  std::vector<Culprit> rewrites_;
  std::optional<Result<EncodedModel>> snapshot_;
};

struct Probe {
  bool is_faulty = false;
  std::vector<Culprit> rewrites;  // Of the whole run.
};

// Judges the model as it is after so many rewrites, or else at the end.
Result<Probe> ProbeAfter(std::optional<size_t> rewrites, const Job& job, const OptimizeRequest& request,
                         JobVerifier& verifier, Backends& backends) {
  const int64_t scratch_size = job.scratch->size();
  const ImportedModel imported = WHITTLE_TRY(ImportCut(job));
  Watcher watcher(*imported.model, rewrites);
  if (rewrites == 0) {
    WHITTLE_TRY(ApplyRequestOnly(*imported.model, request, backends, /*lowers_for_target=*/false));
  } else {
    WHITTLE_TRY(Optimize(*imported.model, request, backends, watcher));
  }
  const NamedFiles files = WHITTLE_TRY(WriteToScratch(WHITTLE_TRY(watcher.TakeSnapshot()), job));
  Probe probe{.is_faulty = WHITTLE_TRY(verifier.IsFaulty(AsModelFiles(files))), .rewrites = watcher.rewrites()};
  WHITTLE_TRY(job.scratch->Truncate(scratch_size));
  return probe;
}

}  // namespace

Result<std::vector<Culprit>> FindCulprits(const Job& job, OptimizeRequest request, JobVerifier& verifier,
                                          Backends& backends) {
  constexpr size_t kMaxCulprits = 4;
  const auto probe_after = [&](std::optional<size_t> rewrites) {
    return ProbeAfter(rewrites, job, request, verifier, backends);
  };
  std::vector<Culprit> culprits;
  while (CheckOptions(request.options, *request.catalogue)) {
    const Probe whole = WHITTLE_TRY(probe_after(std::nullopt));
    if (!whole.is_faulty) return culprits;
    // If the model is faulty before any rewrite, or sound after all of them, no rule is to blame.
    if (culprits.size() == kMaxCulprits || WHITTLE_TRY(probe_after(0)).is_faulty) break;
    size_t sound = 0;
    size_t faulty = whole.rewrites.size() + 1;
    while (faulty - sound > 1) {
      const size_t middle = (sound + faulty) / 2;
      (WHITTLE_TRY(probe_after(middle)).is_faulty ? faulty : sound) = middle;
    }
    if (faulty > whole.rewrites.size()) break;
    request.options.skip.push_back(culprits.emplace_back(whole.rewrites[faulty - 1]).rule_name);
  }
  return std::vector<Culprit>();
}

}  // namespace whittle
