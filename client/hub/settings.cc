#include "client/hub/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <fstream>
#include <initializer_list>

#include "core/base/environment.h"
#include "core/base/text.h"

namespace whittle::hub {
namespace {

// The first that is set.
std::string Variable(std::initializer_list<const char*> names, const std::string& otherwise = "") {
  for (const char* name : names) {
    if (std::string value = EnvironmentVariable(name); !value.empty()) return value;
  }
  return otherwise;
}

std::filesystem::path PathVariable(std::initializer_list<const char*> names, const std::filesystem::path& otherwise) {
  const std::string path = Variable(names, otherwise);
  return path.starts_with("~/") ? Variable({"HOME"}) + path.substr(1) : path;
}

bool IsOn(std::initializer_list<const char*> names) {
  return HasWord("1 ON YES TRUE", absl::AsciiStrToUpper(Variable(names, "0")));
}

std::chrono::seconds Timeout(const char* name) {
  constexpr int64_t kUsual = 10;
  constexpr int64_t kLongest = 3600;
  return std::chrono::seconds(std::clamp<int64_t>(ParseInteger(Variable({name})).value_or(kUsual), 1, kLongest));
}

// Our libcurl knows only the authorities of the machine that built it.
std::string SystemAuthorities() {
  for (const char* path :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (std::error_code ignored; std::filesystem::exists(path, ignored)) return path;
  }
  return "";
}

std::string FindToken(const std::filesystem::path& home) {
  if (IsOn({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return "";
  std::string saved;
  std::ifstream(PathVariable({"HF_TOKEN_PATH"}, home / "token")) >> saved;
  std::string token = Variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}, saved);
  std::erase_if(token, [](char each) { return !absl::ascii_isgraph(each); });
  return token;
}

}  // namespace

Settings Settings::FromEnvironment() {
  const auto caches = PathVariable({"XDG_CACHE_HOME"}, Variable({"HOME"}) + "/.cache");
  const auto home = PathVariable({"HF_HOME"}, caches / "huggingface");
  return {.endpoint = std::string(absl::StripSuffix(Variable({"HF_ENDPOINT"}, "https://huggingface.co"), "/")),
          .cache = PathVariable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub"),
          .token = FindToken(home),
          .authorities = Variable({"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}, SystemAuthorities()),
          .is_offline = IsOn({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
          .shows_progress = !IsOn({"HF_HUB_DISABLE_PROGRESS_BARS"}),
          .lookup_timeout = Timeout("HF_HUB_ETAG_TIMEOUT"),
          .download_timeout = Timeout("HF_HUB_DOWNLOAD_TIMEOUT")};
}

}  // namespace whittle::hub
