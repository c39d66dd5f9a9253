#include "rpc/credentials.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <system_error>

#include "core/base/text.h"

namespace whittle {
namespace {

auto NewTlsContext() {
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  WHITTLE_CHECK(context != nullptr);
  // OpenSSL would ask the terminal for a key's passphrase.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return -1; });
  return context;
}

std::unexpected<Error> Unusable(std::string_view flag, const std::string& path, std::string_view need) {
  return Fail(Reason::kOptionInvalid,
              fmt::format("cannot use {} {}; give a readable PEM file with {}", flag, Quoted(path), need));
}

}  // namespace

bool FitsHeader(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isprint); }

Result<std::vector<std::string>> ParseTokens(std::string_view text, std::string_view source) {
  std::vector<std::string> tokens;
  int number = 0;
  for (const std::string_view line : absl::StrSplit(text, text.contains('\n') ? '\n' : '\r')) {
    ++number;
    // Files that were joined have a mark at the start of each.
    const std::string_view token = absl::StripAsciiWhitespace(absl::StripPrefix(line, "\xEF\xBB\xBF"));
    if (token.empty() || token.starts_with('#')) continue;
    if (!std::ranges::all_of(token, absl::ascii_isgraph)) {
      return Fail(Reason::kOptionInvalid,
                  fmt::format("line {} of {} has a space or a character outside ASCII; give each token alone, in UTF-8",
                              number, source));
    }
    tokens.emplace_back(token);
  }
  return tokens;
}

Result<std::string> ReadSecret(const std::string& path, std::string_view flag) {
  constexpr std::streamsize kMaxBytes = 1 << 20;
  std::string text(kMaxBytes + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), std::ssize(text));
  if (!file.eof()) {
    const std::string cause =
        file.gcount() > kMaxBytes ? "it is larger than 1 MiB" : std::generic_category().message(errno);
    return Fail(Reason::kOptionInvalid,
                fmt::format("cannot read {} {}: {}; check the path", flag, Quoted(path), cause));
  }
  return text.substr(0, file.gcount());
}

Result<> CheckKeyPair(const std::string& certificate_path, const std::string& key_path) {
  const auto context = NewTlsContext();
  if (SSL_CTX_use_certificate_chain_file(context.get(), certificate_path.c_str()) != 1) {
    return Unusable("--tls-cert", certificate_path, "a certificate");
  }
  if (SSL_CTX_use_PrivateKey_file(context.get(), key_path.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    return Unusable("--tls-key", key_path, "the key of --tls-cert, without a passphrase");
  }
  return {};
}

Result<> CheckAuthorities(const std::string& path, std::string_view flag) {
  if (SSL_CTX_load_verify_file(NewTlsContext().get(), path.c_str()) == 1) return {};
  return Unusable(flag, path, "the certificates to trust");
}

}  // namespace whittle
