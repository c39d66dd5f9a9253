#include "client/directory/directory.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <ranges>
#include <thread>

#include "client/directory/copies.h"
#include "client/directory/fitting.h"
#include "client/directory/transformers_js.h"
#include "client/files/naming.h"
#include "client/files/result_set.h"
#include "core/api/variants.h"
#include "core/base/cancellation.h"
#include "core/base/text.h"
#include "rpc/convert.h"

namespace whittle::client {
namespace {

// How many links lie between a path and its file.
int CountLinks(fs::path path) {
  constexpr int kMaxLinks = 40;  // The kernel's own limit.
  int links = 0;
  for (std::error_code error; links < kMaxLinks && fs::is_symlink(path, error); ++links)
    path = path.parent_path() / fs::read_symlink(path, error);
  return links;
}

// An exception on a job's thread would end the other jobs too.
Result<v1::Summary> Guarded(const Optimizer& optimize, const Request& request) try {
  return optimize(request);
} catch (const std::exception& error) {
  return Fail(Reason::kInvariantBroken, "Whittle has a bug: " + Printable(error.what()) + "; please report it");
}

class DirectoryRun {
 public:
  DirectoryRun(const DirectoryRequest& request, const Optimizer& optimize, fs::path root, DirectoryContents contents)
      : request_(request),
        optimize_(optimize),
        root_(std::move(root)),
        contents_(std::move(contents)),
        publisher_(request.each.publisher ? request.each.publisher
                                          : std::make_shared<Publisher>(request.each.stop_token)) {}

  Result<v1::FolderReport> Run() {
    const bool writes = !request_.each.options.dry_run();
    const bool is_in_place = request_.each.is_in_place;
    for (const std::string& path : AttachmentsOf(request_.each)) publisher_->Protect(path);
    std::vector<fs::path> sources;
    // Variants that are there already are not the source of others.
    for (const fs::path& model : contents_.models())
      (has_variants() && IsVariantOfAnother(model, contents_) ? old_variants_ : sources).push_back(model);
    std::vector<FittedRequest> requests = WHITTLE_TRY(FitToModels(request_.each, sources));
    if (writes) WHITTLE_TRY(is_in_place ? SurveyFolders() : MakeFolders());
    // Before any job starts, since the names hang on the files that are there.
    for (FittedRequest& fitted : requests) AddTask(std::move(fitted));
    OptimizeAll();
    if (writes && !is_in_place) CopyTheRest();
    if (is_cut_short_) *report_.mutable_failure() = ToProto(CheckNotCancelled(request_.each.stop_token).error());
    return std::move(report_);
  }

 private:
  struct Task : FittedRequest {
    Result<DataNames> names;
    v1::Summary* summary;
  };

  bool has_variants() const { return !request_.each.options.variants().empty(); }
  fs::path Relative(const fs::path& path) const { return path.lexically_relative(root_); }
  std::string Shown(const fs::path& path) const {
    constexpr size_t kMaxPathLength = 4096;
    return Printable(Relative(path).string(), kMaxPathLength);
  }
  fs::path Destination(const fs::path& path) const {
    return request_.each.output.empty() ? "" : request_.each.output / Relative(path);
  }

  // Through a link, a model in any of them may use a data file in any other.
  Result<> SurveyFolders() const {
    for (const fs::path& folder : contents_.folders())
      WHITTLE_TRY(publisher_->LockFolder(Resolved(folder)))->neighbours().Include(Resolved(folder));
    return {};
  }

  Result<> MakeFolders() const {
    std::error_code ignored;
    const fs::path output = Resolved(request_.each.output);
    if (fs::is_regular_file(output, ignored))
      return Fail(Reason::kOptionInvalid, "the input is a folder, and the output a file; give a folder");
    std::set<fs::path> inputs;
    for (const fs::path& folder : contents_.folders()) inputs.insert(Resolved(folder));
    for (const fs::path& folder : contents_.folders()) {
      if (IsUnder(output, Resolved(folder)) || inputs.contains(Resolved(Destination(folder)))) {
        return Fail(Reason::kOptionInvalid,
                    "the output folder lies in the input folder; give another, or use --in-place");
      }
    }
    contents_.ProtectAll(*publisher_);
    for (const fs::path& folder : contents_.folders()) {
      WHITTLE_TRY(MakeFolderLike(folder, Resolved(Destination(folder))));
      // For what a killed run left there.
      WHITTLE_TRY(publisher_->LockFolder(Resolved(Destination(folder))));
    }
    return {};
  }

  Result<DataNames> Plan(Request& request) {
    const fs::path& model = request.input;
    request.output = Destination(model);
    request.options.clear_data_file_name();
    DataNamesRequest asked{.request = request, .input_ranges = contents_.RangesOf(model), .may_give_way = true};
    if (!request.is_in_place)
      asked.find_claim = [&](const std::string& name) { return contents_.FindClaim(DataPathOf(model, name), model); };
    Result<DataNames> names = ChooseDataNames(*publisher_, asked);
    if (names) request.options = names->options;
    return names;
  }

  Result<DataNames> PlanVariants(Request& request) {
    request.output = request.output.empty() ? "" : request.output / FolderOfVariants(request.input, root_);
    return ClaimVariants(request.input).transform([] { return DataNames(); });
  }

  // "m.onnx" and "m.ONNX" would give the same files.
  Result<> ClaimVariants(const fs::path& model) {
    for (const std::string& name : request_.each.options.variants()) {
      const fs::path file = FolderOfVariants(model, root_) / FindVariant(name)->FileName(model.stem().string());
      const fs::path& owner = variant_sources_.emplace(file, model).first->second;
      if (owner != model) return CannotWrite(file, "it is a variant of " + Quoted(Shown(owner)) + "; rename one model");
    }
    return {};
  }

  void AddTask(FittedRequest fitted) {
    fitted.request.publisher = publisher_;
    Result<DataNames> names = has_variants() ? PlanVariants(fitted.request) : Plan(fitted.request);
    v1::FolderEntry& entry = *report_.add_models();
    entry.set_path(Shown(fitted.request.input));
    tasks_.push_back({std::move(fitted), std::move(names), entry.mutable_summary()});
  }

  // In place, a link is replaced before the model that it leads to, or what it gave would hang on timing.
  void OptimizeAll() {
    std::map<int, std::vector<Task*>, std::greater<>> by_links;
    for (Task& task : tasks_) by_links[request_.each.is_in_place ? CountLinks(task.request.input) : 0].push_back(&task);
    for (const std::vector<Task*>& tasks : std::views::values(by_links)) OptimizeTogether(tasks);
  }

  void OptimizeTogether(const std::vector<Task*>& tasks) {
    std::atomic<size_t> next = 0;
    std::mutex mutex;
    const auto work = [&] {
      for (size_t i = next++; i < tasks.size(); i = next++) {
        Optimize(*tasks[i]);
        const std::scoped_lock lock(mutex);
        if (request_.on_model) request_.on_model(++done_, static_cast<int>(tasks_.size()));
      }
    };
    std::vector<std::jthread> threads;
    for (int i = 0; i < std::clamp(request_.jobs, 1, static_cast<int>(tasks.size())); ++i) threads.emplace_back(work);
  }

  void Optimize(Task& task) const {
    *task.summary = OptimizeForReport(task.request, [&](const Request& request) {
      return CheckNotCancelled(request.stop_token)
          .and_then([&] { return task.names; })
          .and_then([&](const DataNames& /*names*/) { return optimize_(request); });
    });
    task.WarnOfSkipped(*task.summary);
    if (task.names) WarnOfRenaming(*task.names, *task.summary);
  }

  // Models come last, since they may need the other files.
  void CopyTheRest() {
    for (const bool copies_models : {false, true}) {
      for (const fs::path& file : contents_.others()) {
        if (contents_.IsOnlyData(file) || contents_.RangesOf(file).empty() == copies_models) continue;
        if (has_variants() && file.filename() == "config.json") {
          CopyConfig(file);
        } else {
          Copy(file, /*yields=*/false);
        }
      }
    }
    for (const Task& task : tasks_) {
      if (task.summary->has_failure()) CopyModel(task.request.input);
    }
    for (const fs::path& model : old_variants_) CopyModel(model);
  }

  void CopyModel(const fs::path& model) {
    const fs::path folder =
        has_variants() ? request_.each.output / FolderOfVariants(model, root_) : Destination(model).parent_path();
    const Result<> made = MakeFolderLike(model.parent_path(), Resolved(folder));
    if (!made) return Note(model, std::unexpected(made.error()));
    const int copied_before = report_.copied_files();
    CopyTo(model, folder / model.filename(), /*yields=*/true);
    if (report_.copied_files() > copied_before) report_.add_copied_models(Shown(model));
  }

  // It speaks of the models beside it, and of those in its folder "onnx".
  void CopyConfig(const fs::path& file) {
    const auto is_covered = [folder = file.parent_path()](const fs::path& model) {
      return model.parent_path() == folder || model.parent_path() == folder / "onnx";
    };
    VariantFacts facts;
    std::vector<std::string> other_models;
    for (const Task& task : tasks_) {
      if (!is_covered(task.request.input)) continue;
      AddFactsOfEarlierRuns(Destination(file), task.request.output, task.request.input.stem(), facts);
      if (task.summary->has_failure()) other_models.push_back(task.request.input.filename());
      for (const v1::Summary& variant : task.summary->variants()) {
        if (variant.has_failure()) continue;
        facts.data_files[variant.output().files(0).name()] = variant.output().files_size() - 1;
        facts.takes_float16[variant.variant()] = variant.options().convert_io();
      }
    }
    for (const fs::path& model : old_variants_) {
      if (is_covered(model)) other_models.push_back(model.filename());
    }
    if (facts.data_files.empty()) return Copy(file, /*yields=*/false);
    bool is_edited = false;
    const auto update = [&](const std::string& text) {
      Result<std::string> updated = UpdateConfig(text, facts, other_models);
      is_edited = updated != text;
      return updated;
    };
    const Result<> copied = CopyEdited(*publisher_, file, Destination(file), update);
    if (copied && is_edited) report_.add_edited_files(Shown(file));
    Note(file, copied.transform([] { return 1; }));
  }

  void Copy(const fs::path& file, bool yields) { CopyTo(file, Destination(file), yields); }

  void CopyTo(const fs::path& file, const fs::path& destination, bool yields) {
    is_cut_short_ |= request_.each.stop_token.stop_requested();
    if (is_cut_short_) return;
    Note(file, CopyWithData(*publisher_, contents_, file, destination, yields));
  }

  void Note(const fs::path& file, const Result<int>& copied) {
    if (copied) {
      report_.set_copied_files(report_.copied_files() + *copied);
    } else {
      v1::FolderEntry& entry = *report_.add_uncopied_files();
      entry.set_path(Shown(file));
      *entry.mutable_summary()->mutable_failure() = ToProto(Error{Reason::kIoError, copied.error().message});
    }
  }

  const DirectoryRequest& request_;
  const Optimizer& optimize_;
  fs::path root_;
  DirectoryContents contents_;
  std::shared_ptr<Publisher> publisher_;
  std::vector<Task> tasks_;
  std::vector<fs::path> old_variants_;
  std::map<fs::path, fs::path> variant_sources_;  // By the place of each variant in the output.
  int done_ = 0;
  bool is_cut_short_ = false;  // A request to stop has kept a file from being copied.
  v1::FolderReport report_;
};

}  // namespace

bool IsFaultOfModel(const v1::Failure& failure) {
  constexpr std::array kReasons = {Reason::kModelInvalid, Reason::kFileMissing, Reason::kVerificationFailed,
                                   Reason::kVerificationUnsupported};
  return std::ranges::contains(kReasons, FromProto(failure).reason);
}

v1::Summary OptimizeForReport(Request request, const Optimizer& optimize) {
  v1::Summary found;
  found.set_version(Version());
  *found.mutable_options() = request.options;
  request.on_event = [&found, pass_on = request.on_event](const v1::Event& event) {
    if (event.has_rejection()) found = event.rejection();
    if (pass_on) pass_on(event);
  };
  Result<v1::Summary> summary = Guarded(optimize, request);
  if (summary) return std::move(*summary);
  found = Finished(std::move(found), request);
  *found.mutable_failure() = ToProto(summary.error());
  return found;
}

Result<v1::FolderReport> OptimizeDirectory(const DirectoryRequest& request, const Optimizer& optimize) {
  WHITTLE_TRY(CheckVariantsRequest(request.each));
  // In place, a link to a folder would have models replaced elsewhere, or twice.
  DirectoryContents contents = WHITTLE_TRY(DirectoryContents::ReadModels(
      request.each.input, /*enters_links=*/!request.each.is_in_place, request.each.stop_token));
  const fs::path root = contents.root();
  return DirectoryRun(request, optimize, root, std::move(contents)).Run();
}

}  // namespace whittle::client
