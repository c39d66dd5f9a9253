#include "client/hub/fetch.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "client/files/paths.h"
#include "client/hub/cache.h"
#include "core/base/cancellation.h"
#include "core/base/text.h"
#include "core/onnx/locations.h"

namespace whittle::hub {
namespace {

namespace fs = std::filesystem;

class Fetcher {
 public:
  Fetcher(const FetchRequest& request, Address address) : request_(request), address_(std::move(address)) {}

  Result<fs::path> Run() {
    if (settings_.is_offline) return FromCacheAlone();
    const Result<std::vector<RemoteFile>> files = FindFiles();
    if (!files && files.error().reason == Reason::kServerUnreachable && fs::is_regular_file(CachedPath())) {
      request_.on_warning("the Hub is out of reach, so this is the file that the cache has");
      return CachedPath();
    }
    for (const RemoteFile& file : WHITTLE_TRY(files)) {
      WHITTLE_TRY(Add(file));
      if (client::IsModelFile(file.path) || file.path == address_.path) WHITTLE_TRY(AddDataOf(file.path));
    }
    cache_.Remember(address_.revision, repository_.commit());
    return PathIn(repository_.commit());
  }

 private:
  fs::path PathIn(const std::string& commit) const {
    return address_.path.empty() ? cache_.Snapshot(commit) : cache_.Snapshot(commit) / address_.path;
  }

  // Empty if the cache does not know the revision.
  fs::path CachedPath() const {
    const std::string commit = cache_.CommitOf(address_.revision);
    return commit.empty() ? "" : PathIn(commit);
  }

  Result<fs::path> FromCacheAlone() const {
    if (!fs::exists(CachedPath())) {
      return Fail(Reason::kFileMissing, Quoted(request_.address) +
                                            " is not in the cache, and HF_HUB_OFFLINE forbids fetching it; unset that");
    }
    if (fs::is_directory(CachedPath()))
      request_.on_warning("HF_HUB_OFFLINE is set, so the folder has only those of its files that the cache has");
    return CachedPath();
  }

  Result<std::vector<RemoteFile>> FindFiles() {
    if (!address_.path.empty()) {
      if (const auto file = WHITTLE_TRY(repository_.Find(address_.path))) return std::vector{*file};
    }
    std::vector<RemoteFile> files = WHITTLE_TRY(repository_.List(address_.path));
    // Before gigabytes of another framework's weights are fetched for nothing.
    if (std::ranges::any_of(files, client::IsModelFile, &RemoteFile::path)) return files;
    if (files.empty() && !address_.path.empty()) return Missing();
    return Fail(Reason::kFileMissing, "there is no .onnx file under " + Quoted(request_.address) +
                                          "; export the model to ONNX, or name a repository that has an export");
  }

  std::unexpected<Error> Missing() {
    const std::vector<RemoteFile> files = WHITTLE_TRY(repository_.List(""));
    std::vector<std::string_view> models;
    for (const RemoteFile& file : files) {
      if (client::IsModelFile(file.path)) models.push_back(file.path);
    }
    return Fail(Reason::kFileMissing,
                fmt::format("{} has no {}; {}", Quoted(address_.repository), Quoted(address_.path),
                            models.empty() ? "it has no .onnx file at all"
                                           : "the nearest is " + Quoted(Nearest(address_.path, models))));
  }

  // A location that is not in the repository is left for the model's import to report.
  Result<> AddDataOf(const std::string& model) {
    const auto file = WHITTLE_TRY(File::OpenForReading(cache_.Snapshot(repository_.commit()) / model, model));
    std::set<std::string> paths;
    for (const DataRange& range : ListDataRanges(file).value_or(std::vector<DataRange>()))
      paths.insert((fs::path(model).parent_path() / range.location).lexically_normal());
    for (const std::string& path : paths) {
      if (!IsPlainPath(path)) continue;
      if (const auto data = WHITTLE_TRY(repository_.Find(path))) WHITTLE_TRY(Add(*data));
    }
    return {};
  }

  // Once, since each time reads the whole file for its digest, and both a folder and its models name a data file.
  Result<> Add(const RemoteFile& file) {
    if (!added_.insert(file.path).second) return {};
    return cache_.Add(
        file, repository_.commit(), [&](File& partial) { return Complete(file, partial); }, request_.stop_token);
  }

  // A broken connection is taken up again for as long as that gains bytes.
  Result<> Complete(const RemoteFile& file, File& partial) {
    constexpr int kRetries = 3;
    const auto append = [&](int64_t offset, std::string_view piece) -> Result<> {
      if (offset + std::ssize(piece) > file.size_bytes)
        return Fail(Reason::kDigestMismatch, Quoted(file.path) + " is longer than the Hub said; try again");
      if (offset < partial.size()) WHITTLE_TRY(partial.Truncate(offset));
      WHITTLE_TRY(partial.Append(piece));
      if (settings_.shows_progress) request_.on_progress(file.path, partial.size(), file.size_bytes);
      return {};
    };
    int64_t most = partial.size();
    for (int retry = 0; partial.size() < file.size_bytes; ++retry) {
      Result<> downloaded = repository_.Download(file, partial.size(), append);
      if (partial.size() > most) retry = 0;
      most = std::max(most, partial.size());
      if (downloaded || downloaded.error().reason != Reason::kServerUnreachable || retry == kRetries) return downloaded;
      WHITTLE_TRY(SleepFor(std::chrono::milliseconds(250 << retry), request_.stop_token));
    }
    return {};
  }

  const FetchRequest& request_;
  Address address_;
  Settings settings_ = Settings::FromEnvironment();
  Repository repository_{address_, settings_, request_.stop_token};
  Cache cache_{settings_.cache, address_};
  std::set<std::string> added_;
};

}  // namespace

Result<fs::path> Fetch(const FetchRequest& request) {
  return Fetcher(request, WHITTLE_TRY(Address::Parse(request.address))).Run();
}

}  // namespace whittle::hub
