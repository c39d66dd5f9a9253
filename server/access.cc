#include "server/access.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <grpc/grpc_security_constants.h>
#include <grpcpp/security/auth_context.h>
#include <openssl/crypto.h>

#include <filesystem>
#include <regex>

#include "core/base/sha256.h"
#include "core/base/text.h"
#include "rpc/credentials.h"

namespace whittle::server {
namespace {

// Digests are all of one length, so comparing them tells nothing of a token's.
std::string DigestOf(std::string_view token) {
  Sha256 digest;
  digest.Add(token);
  return digest.Finish();
}

std::string NameWithoutToken(const grpc::ServerContextBase& context) {
  if (const auto peer = context.auth_context()) {
    for (const char* property : {GRPC_X509_SAN_PROPERTY_NAME, GRPC_X509_SUBJECT_PROPERTY_NAME}) {
      const std::vector<grpc::string_ref> names = peer->FindPropertyValues(property);
      if (!names.empty()) return "certificate " + Printable({names.front().data(), names.front().size()});
    }
  }
  return AddressOf(context);
}

// Empty without a client certificate.
std::string CertificateDigestOf(const grpc::ServerContextBase& context) {
  const auto peer = context.auth_context();
  const auto found =
      peer ? peer->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME) : std::vector<grpc::string_ref>();
  return found.empty() ? "" : DigestOf({found.front().data(), found.front().size()});
}

}  // namespace

Result<> CheckExposure(const Config& config) {
  const bool is_loopback = std::regex_match(config.listen, std::regex(R"((localhost|\[::1\]|127(\.\d+){3}):\d+)"));
  const bool authenticates = !config.token_file.empty() || !config.tls_client_authorities.empty();
  if (is_loopback || authenticates || config.allow_unauthenticated) return {};
  return Fail(Reason::kOptionInvalid,
              "anyone who can reach " + Quoted(config.listen) +
                  " could use the server; give --token-file or --tls-client-ca, or else --allow-unauthenticated");
}

std::string DescribeAccess(const Config& config) {
  const bool is_mutual = !config.tls_client_authorities.empty();
  const char* transport = is_mutual ? "mutual TLS" : config.tls_certificate.empty() ? "plaintext" : "TLS";
  return fmt::format("{}, {}", transport,
                     !config.token_file.empty() ? "with tokens"
                     : is_mutual                ? "no tokens"
                                                : "no authentication");
}

Result<std::unique_ptr<Gate>> Gate::Open(const std::string& token_file) {
  auto gate = std::make_unique<Gate>(token_file);
  if (token_file.empty()) return gate;
  WHITTLE_TRY(gate->Load());
  if (gate->digests_.empty()) {
    return Fail(Reason::kOptionInvalid,
                "--token-file " + Quoted(token_file) + " holds no token; write one token a line");
  }
  return gate;
}

Result<bool> Gate::Refresh() {
  std::error_code ignored;
  // A pipe can be read only once.
  if (token_file_.empty() || std::filesystem::is_other(token_file_, ignored)) return false;
  return Load();
}

Result<bool> Gate::Load() {
  std::vector<std::string> tokens =
      WHITTLE_TRY(ParseTokens(WHITTLE_TRY(ReadSecret(token_file_, "--token-file")), Quoted(token_file_)));
  for (std::string& token : tokens) token = DigestOf(token);
  const std::scoped_lock lock(mutex_);
  return std::exchange(digests_, tokens) != tokens;
}

Result<Identity> Gate::Identify(const grpc::ServerContextBase& context) const {
  const std::string certificate = CertificateDigestOf(context);
  if (token_file_.empty())
    return Identity{.name = NameWithoutToken(context), .key = certificate.empty() ? AddressOf(context) : certificate};
  const std::string_view header = HeaderOf(context, kAuthorizationHeader);
  if (!absl::StartsWithIgnoreCase(header, kBearerPrefix)) {
    return Fail(Reason::kTokenInvalid,
                "the call has no token; give --token-file, or send `authorization: Bearer TOKEN`");
  }
  const std::string offered = DigestOf(absl::StripAsciiWhitespace(header.substr(kBearerPrefix.size())));
  size_t match = 0;
  const std::scoped_lock lock(mutex_);
  for (size_t i = 0; i < digests_.size(); ++i) {
    if (CRYPTO_memcmp(offered.data(), digests_[i].data(), offered.size()) == 0) match = i + 1;
  }
  if (match == 0) return Fail(Reason::kTokenInvalid, "the server does not know this token; ask its operator for one");
  return Identity{.name = fmt::format("token {}", match), .key = offered + certificate};
}

std::string PeerOf(const grpc::ServerContextBase& context) {
  // As in "ipv6:%5B::1%5D:40000".
  std::string peer = absl::StrReplaceAll(context.peer(), {{"%5B", "["}, {"%5D", "]"}});
  // Without a link-local address's zone, which has several spellings.
  const size_t zone = peer.find('%');
  if (zone != std::string::npos) peer.erase(zone, peer.find(']') - zone);
  return Printable(peer.substr(peer.find(':') + 1));
}

std::string AddressOf(const grpc::ServerContextBase& context) {
  const std::string peer = PeerOf(context);
  return peer.substr(0, peer.rfind(':'));
}

std::string_view HeaderOf(const grpc::ServerContextBase& context, std::string_view name) {
  const auto found = context.client_metadata().find({name.data(), name.size()});
  return found == context.client_metadata().end() ? "" : std::string_view(found->second.data(), found->second.size());
}

}  // namespace whittle::server
