#include "client/hub/http.h"

#include <absl/strings/ascii.h>
#include <curl/curl.h>
#include <fmt/format.h>

#include <array>
#include <utility>

#include "core/api/report.h"
#include "core/base/cancellation.h"
#include "core/base/text.h"

namespace whittle::hub {
namespace {

constexpr long kPartialContent = 206;
constexpr int kMaxRedirects = 10;

std::string Adopt(char* text) {
  std::string copy = text == nullptr ? "" : text;
  curl_free(text);
  return copy;
}

// Empty for what is no URL.
std::string OriginOf(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    return absl::AsciiStrToLower(Adopt(text));
  };
  return fmt::format("{}://{}:{}", part(CURLUPART_SCHEME), part(CURLUPART_HOST), part(CURLUPART_PORT));
}

long StatusOf(CURL* handle) {
  long status = 0;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

Response ResponseOf(CURL* handle) {
  Response response{.status = StatusOf(handle)};
  for (curl_header* header = nullptr; (header = curl_easy_nextheader(handle, CURLH_HEADER, -1, header)) != nullptr;)
    response.headers[absl::AsciiStrToLower(header->name)] = header->value;
  return response;
}

}  // namespace

struct Http::Transfer {
  static size_t Take(char* data, size_t /*one*/, size_t size, void* context) {
    auto& transfer = *static_cast<Transfer*>(context);
    const long status = StatusOf(transfer.handle);
    if (status / 100 != 2) return size;
    const int64_t offset = (status == kPartialContent ? transfer.first_byte : 0) + transfer.received;
    transfer.received += static_cast<int64_t>(size);
    transfer.outcome = (*transfer.sink)(offset, {data, size});
    return transfer.outcome ? size : CURL_WRITEFUNC_ERROR;
  }

  static int IsStopped(void* context, curl_off_t /*total*/, curl_off_t /*done*/, curl_off_t /*to_send*/,
                       curl_off_t /*sent*/) {
    return static_cast<Transfer*>(context)->stop_token.stop_requested() ? 1 : 0;
  }

  CURL* handle;
  const Sink* sink;
  int64_t first_byte;
  std::stop_token stop_token;
  int64_t received = 0;
  Result<> outcome;
};

Http::Http(const Settings& settings, std::stop_token stop_token)
    : settings_(settings), stop_token_(std::move(stop_token)), handle_(curl_easy_init(), curl_easy_cleanup) {
  WHITTLE_CHECK(handle_ != nullptr);
  CURL* handle = handle_.get();
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_USERAGENT, fmt::format("whittle/{}", Version()).c_str());
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, 1L << 19);
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, Transfer::Take);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, Transfer::IsStopped);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  if (!settings.authorities.empty()) curl_easy_setopt(handle, CURLOPT_CAINFO, settings.authorities.c_str());
}

Result<Response> Http::Head(const std::string& url) { return Follow(url, 0, nullptr); }

Result<Response> Http::Get(const std::string& url, int64_t first_byte, const Sink& sink) {
  return Follow(url, first_byte, &sink);
}

Result<Response> Http::Follow(std::string url, int64_t first_byte, const Sink* sink) {
  for (int redirects = 0;; ++redirects) {
    Response response = WHITTLE_TRY(Perform(url, first_byte, sink));
    const char* next = nullptr;
    curl_easy_getinfo(handle_.get(), CURLINFO_REDIRECT_URL, &next);
    const bool describes_file = sink == nullptr && !response.Header("x-repo-commit").empty() &&
                                !response.Header("x-linked-etag").empty() && !response.Header("x-linked-size").empty();
    if (next == nullptr || describes_file || redirects == kMaxRedirects) return response;
    url = next;
  }
}

Result<Response> Http::Perform(const std::string& url, int64_t first_byte, const Sink* sink) {
  CURL* handle = handle_.get();
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Accept-Encoding: identity"), curl_slist_free_all);
  const std::string origin = OriginOf(url);
  if (!settings_.token.empty() && !origin.empty() && origin == OriginOf(settings_.endpoint))
    curl_slist_append(headers.get(), ("Authorization: Bearer " + settings_.token).c_str());
  if (first_byte > 0) curl_slist_append(headers.get(), fmt::format("Range: bytes={}-", first_byte).c_str());
  Transfer transfer{.handle = handle, .sink = sink, .first_byte = first_byte, .stop_token = stop_token_};
  const long timeout = (sink == nullptr ? settings_.lookup_timeout : settings_.download_timeout).count();
  curl_easy_setopt(handle, CURLOPT_URL, url.c_str());
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(handle, sink == nullptr ? CURLOPT_NOBODY : CURLOPT_HTTPGET, 1L);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, timeout);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, timeout);
  const CURLcode code = curl_easy_perform(handle);
  WHITTLE_TRY(CheckNotCancelled(stop_token_));
  WHITTLE_TRY(transfer.outcome);
  if (code == CURLE_OK) return ResponseOf(handle);
  // The rest of a URL may be a signature.
  return Fail(Reason::kServerUnreachable,
              fmt::format("no answer from {} ({}); check the network and HF_ENDPOINT",
                          Quoted(origin.empty() ? settings_.endpoint : origin), curl_easy_strerror(code)));
}

std::string Escaped(const std::string& text) {
  return Adopt(curl_easy_escape(nullptr, text.c_str(), static_cast<int>(text.size())));
}

}  // namespace whittle::hub
