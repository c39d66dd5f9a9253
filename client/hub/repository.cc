#include "client/hub/repository.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <boost/json.hpp>
#include <fmt/format.h>

#include <algorithm>

#include "core/base/cancellation.h"
#include "core/base/text.h"

namespace whittle::hub {
namespace {

enum Status : uint16_t {
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kTooManyRequests = 429,
  kFirstOfServer = 500
};

std::unexpected<Error> BadReply(const std::string& fault) {
  return Fail(Reason::kIoError, "the Hub's reply " + fault + "; check HF_ENDPOINT");
}

std::string EscapedPath(const std::string& path) { return absl::StrReplaceAll(Escaped(path), {{"%2F", "/"}}); }

// A mirror may give no cause.
bool LacksEntry(const Response& response) {
  const std::string code = response.Header("x-error-code");
  return response.status == kNotFound && (code.empty() || code == "EntryNotFound");
}

Result<RemoteFile> Checked(RemoteFile file) {
  const auto is_allowed = [](char each) { return absl::ascii_isalnum(each) || each == '-'; };
  if (!IsPlainPath(file.path)) return BadReply("names the file " + Quoted(file.path) + ", outside the repository");
  if (file.etag.empty() || !std::ranges::all_of(file.etag, is_allowed) || file.size_bytes < 0)
    return BadReply("gives no digest or size for " + Quoted(file.path));
  return file;
}

Result<std::vector<RemoteFile>> ReadPage(const std::string& text) try {
  std::vector<RemoteFile> files;
  const boost::json::value page = boost::json::parse(text);
  for (const boost::json::value& entry : page.as_array()) {
    if (entry.at("type") != "file") continue;
    const boost::json::value* large = entry.as_object().if_contains("lfs");
    const boost::json::value& stored = large != nullptr && large->is_object() ? *large : entry;
    files.push_back({.path = std::string(entry.at("path").as_string()),
                     .etag = std::string(stored.at("oid").as_string()),
                     .size_bytes = entry.at("size").as_int64()});
  }
  return files;
} catch (const boost::system::system_error&) {
  return BadReply("is no list of files");
}

// From a Link header, as in `<URL>; rel="next"`. Empty on the last page.
std::string NextPage(const std::string& links) {
  for (const std::string_view link : absl::StrSplit(links, '<')) {
    const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(link, absl::MaxSplits('>', 1));
    if (parts.second.contains("rel=\"next\"")) return std::string(parts.first);
  }
  return "";
}

}  // namespace

bool IsCommit(const std::string& revision) {
  constexpr size_t kLength = 40;
  return revision.size() == kLength && std::ranges::all_of(revision, absl::ascii_isxdigit);
}

std::string Repository::UrlOf(const std::string& path) const {
  return fmt::format("{}/{}{}/resolve/{}/{}", settings_.endpoint, address_.kind == "models" ? "" : address_.kind + "/",
                     address_.repository, Escaped(commit_.empty() ? address_.revision : commit_), EscapedPath(path));
}

Result<Response> Repository::WithRetries(const std::function<Result<Response>()>& request) const {
  constexpr int kRetries = 3;
  for (int retry = 0;; ++retry) {
    Response response = WHITTLE_TRY(request());
    if (retry == kRetries || (response.status != kTooManyRequests && response.status < kFirstOfServer)) return response;
    WHITTLE_TRY(SleepFor(std::chrono::milliseconds(500 << retry), stop_token_));
  }
}

Result<> Repository::CheckStatus(const Response& response) const {
  if (response.is_success()) return {};
  const std::string code = response.Header("x-error-code");
  const std::string name = Quoted(address_.repository);
  const char* log_in =
      settings_.token.empty() ? "set HF_TOKEN or run `hf auth login`" : "check that your token may read it";
  if (code == "GatedRepo")
    return Fail(Reason::kTokenInvalid, fmt::format("{} is gated; accept its terms on its page, and {}", name, log_in));
  if (code == "RevisionNotFound")
    return Fail(Reason::kFileMissing,
                fmt::format("{} has no revision {}; check the name", name, Quoted(address_.revision)));
  if (code == "RepoNotFound" || response.status == kUnauthorized || response.status == kNotFound) {
    return Fail(Reason::kFileMissing,
                fmt::format("the Hub has no repository {}, or it is private; check the name, or {}", name, log_in));
  }
  if (response.status == kForbidden)
    return Fail(Reason::kTokenInvalid, fmt::format("the Hub refuses access to {}; {}", name, log_in));
  if (response.status == kTooManyRequests)
    return Fail(Reason::kServerUnreachable, "the Hub's rate limit is reached; try again later, or set HF_TOKEN");
  return Fail(Reason::kServerUnreachable,
              fmt::format("the Hub answers with the status {}; try again later", response.status));
}

Result<std::optional<RemoteFile>> Repository::Find(const std::string& path) {
  const Response response = WHITTLE_TRY(WithRetries([&] { return http_.Head(UrlOf(path)); }));
  if (LacksEntry(response)) return std::nullopt;
  if (!response.is_redirect()) WHITTLE_TRY(CheckStatus(response));
  if (commit_.empty()) {
    if (!IsCommit(response.Header("x-repo-commit"))) return BadReply("names no commit");
    commit_ = response.Header("x-repo-commit");
  }
  const auto either = [&](const std::string& linked, const std::string& own) {
    return response.Header(response.headers.contains(linked) ? linked : own);
  };
  const std::string etag = either("x-linked-etag", "etag");
  return Checked({.path = path,
                  .etag = absl::StrReplaceAll(absl::StripPrefix(etag, "W/"), {{"\"", ""}}),
                  .size_bytes = ParseInteger(either("x-linked-size", "content-length")).value_or(-1)});
}

Result<std::vector<RemoteFile>> Repository::List(const std::string& folder) {
  std::vector<RemoteFile> files = WHITTLE_TRY(ListPages(folder));
  // A listing names no commit, and the branch may have moved since. Nor does it say that a repository is gated.
  if (!files.empty() && commit_.empty()) {
    const std::string& first = files.front().path;
    if (!IsPlainPath(first) || !WHITTLE_TRY(Find(first)))
      return BadReply("lists " + Quoted(first) + ", which is missing");
    files = WHITTLE_TRY(ListPages(folder));
  }
  for (const RemoteFile& file : files) WHITTLE_TRY(Checked(file));
  return files;
}

Result<std::vector<RemoteFile>> Repository::ListPages(const std::string& folder) {
  std::vector<RemoteFile> files;
  std::string url = fmt::format("{}/api/{}/{}/tree/{}{}?recursive=true&expand=false", settings_.endpoint, address_.kind,
                                address_.repository, Escaped(commit_.empty() ? address_.revision : commit_),
                                folder.empty() ? "" : "/" + EscapedPath(folder));
  while (!url.empty()) {
    std::string page;
    const auto collect = [&](int64_t /*offset*/, std::string_view piece) {
      page += piece;
      return Result<>();
    };
    const Response response = WHITTLE_TRY(WithRetries([&] { return http_.Get(url, 0, collect); }));
    if (files.empty() && !folder.empty() && LacksEntry(response)) break;
    WHITTLE_TRY(CheckStatus(response));
    files.append_range(WHITTLE_TRY(ReadPage(page)));
    url = NextPage(response.Header("link"));
  }
  return files;
}

Result<> Repository::Download(const RemoteFile& file, int64_t first_byte, const Http::Sink& sink) {
  return CheckStatus(WHITTLE_TRY(http_.Get(UrlOf(file.path), first_byte, sink)));
}

}  // namespace whittle::hub
