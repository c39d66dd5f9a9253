#include "client/hub/cache.h"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>

#include "core/base/cancellation.h"
#include "core/base/sha256.h"
#include "core/base/text.h"

namespace whittle::hub {
namespace {

namespace fs = std::filesystem;

Result<> Check(const std::error_code& error, const fs::path& path) {
  errno = error.value();
  return error ? FailFromErrno("write", path.string()) : Result<>();
}

Result<> MakeFolderFor(const fs::path& file) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  return Check(error, file);
}

Result<std::shared_ptr<File>> OpenOrCreate(const fs::path& path) {
  WHITTLE_TRY(MakeFolderFor(path));
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) return FailFromErrno("write", path.string());
  return std::make_shared<File>(descriptor, lseek(descriptor, 0, SEEK_END), path);
}

// It is held while the file is open. Its last holder may have removed it, and another has then made a new one.
Result<std::shared_ptr<File>> Lock(const fs::path& path, const std::stop_token& stop_token) {
  while (true) {
    std::shared_ptr<File> file = WHITTLE_TRY(OpenOrCreate(path));
    const bool is_locked = flock(file->descriptor(), LOCK_EX | LOCK_NB) == 0;
    if (!is_locked && errno != EWOULDBLOCK) return FailFromErrno("lock", path.string());
    if (is_locked && file->IsAt(path)) return file;
    WHITTLE_TRY(SleepFor(std::chrono::milliseconds(50), stop_token));
  }
}

Result<std::string> GitIdOf(const File& file) {
  constexpr int64_t kBlockBytes = 1 << 16;
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  WHITTLE_CHECK(context && EVP_DigestInit(context.get(), EVP_sha1()) == 1);
  const auto add = [&](const std::string& data) { EVP_DigestUpdate(context.get(), data.data(), data.size()); };
  add(fmt::format("blob {}", file.size()) + '\0');
  for (int64_t offset = 0; offset < file.size(); offset += kBlockBytes)
    add(WHITTLE_TRY(file.Read(offset, std::min(kBlockBytes, file.size() - offset))));
  std::array<unsigned char, 20> digest{};
  EVP_DigestFinal(context.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

// A mirror may have tags of its own, and then only the size tells.
Result<bool> IsWhole(const File& blob, const RemoteFile& file) {
  constexpr size_t kSha256Length = 64;
  if (blob.size() != file.size_bytes) return false;
  if (IsCommit(file.etag)) return absl::EqualsIgnoreCase(WHITTLE_TRY(GitIdOf(blob)), file.etag);
  return file.etag.size() != kSha256Length || absl::EqualsIgnoreCase(WHITTLE_TRY(Sha256Of(blob)), file.etag);
}

// Other tools fill the cache without a look at digests, and users write in it.
bool Holds(const fs::path& path, const RemoteFile& file) {
  const auto cached = File::OpenForReading(path, "");
  return cached && IsWhole(**cached, file).value_or(false);
}

fs::path TemporaryName(const fs::path& path) { return fmt::format("{}.{}.incomplete", path.string(), getpid()); }

}  // namespace

Cache::Cache(const fs::path& root, const Address& address)
    : folder_(root / (address.kind + "--" + absl::StrReplaceAll(address.repository, {{"/", "--"}}))),
      locks_(root / ".locks" / folder_.filename()) {}

std::string Cache::CommitOf(const std::string& revision) const {
  std::string commit = revision;
  if (!IsCommit(revision)) std::ifstream(folder_ / "refs" / revision) >> commit;
  return IsCommit(commit) ? commit : "";
}

// A cache that cannot be written still serves the files that it has.
void Cache::Remember(const std::string& revision, const std::string& commit) const {
  const fs::path path = folder_ / "refs" / revision;
  if (CommitOf(revision) == commit || !MakeFolderFor(path)) return;
  std::error_code ignored;
  if ((std::ofstream(TemporaryName(path)) << commit).flush()) fs::rename(TemporaryName(path), path, ignored);
  fs::remove(TemporaryName(path), ignored);
}

Result<> Cache::Add(const RemoteFile& file, const std::string& commit, const Complete& complete,
                    const std::stop_token& stop_token) const {
  const fs::path link = Snapshot(commit) / file.path;
  if (Holds(link, file)) return {};
  const auto lock = WHITTLE_TRY(Lock(locks_ / (file.etag + ".lock"), stop_token));
  if (std::error_code ignored; fs::is_regular_file(fs::symlink_status(link, ignored))) {
    return Fail(Reason::kDigestMismatch,
                "the cache's '" + Printable(link.string(), PATH_MAX) + "'" +
                    " is not the Hub's file, as after --in-place; move it away, and try again");
  }
  const fs::path blob = folder_ / "blobs" / file.etag;
  if (!Holds(blob, file)) WHITTLE_TRY(AddBlob(file, complete));
  if (std::error_code ignored; fs::equivalent(link, blob, ignored)) return {};
  WHITTLE_TRY(MakeFolderFor(link));
  std::error_code error;
  fs::remove(link, error);
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link, error);
  return Check(error, link);
}

Result<> Cache::AddBlob(const RemoteFile& file, const Complete& complete) const {
  const fs::path path = folder_ / "blobs" / (file.etag + ".incomplete");
  const std::shared_ptr<File> partial = WHITTLE_TRY(OpenOrCreate(path));
  // What an earlier run has left may be the damaged part, so that gets a second try.
  for (bool is_resumed = partial->size() > 0;; is_resumed = false) {
    WHITTLE_TRY(complete(*partial));
    if (WHITTLE_TRY(IsWhole(*partial, file))) break;
    WHITTLE_TRY(partial->Truncate(0));
    if (!is_resumed) {
      return Fail(Reason::kDigestMismatch, Quoted(file.path) +
                                               " does not have the digest that the Hub gives for it; "
                                               "try again, and check what stands between you and the Hub");
    }
  }
  // Other tools trust a blob by its name, after a power cut too.
  if (fsync(partial->descriptor()) != 0) return FailFromErrno("write", path.string());
  std::error_code error;
  fs::rename(path, folder_ / "blobs" / file.etag, error);
  return Check(error, path);
}

}  // namespace whittle::hub
