#include "server/certificates.h"

#include "rpc/credentials.h"

namespace whittle::server {
namespace tls = grpc::experimental;

Result<std::shared_ptr<grpc::ServerCredentials>> Certificates::MakeCredentials() {
  const bool is_mutual = !config_.tls_client_authorities.empty();
  if (config_.tls_certificate.empty() && config_.tls_key.empty() && !is_mutual)
    return grpc::InsecureServerCredentials();
  if (config_.tls_certificate.empty() || config_.tls_key.empty()) {
    return Fail(Reason::kOptionInvalid,
                "TLS needs the server's certificate and its key; give --tls-cert and --tls-key");
  }
  provider_ = std::make_shared<tls::InMemoryCertificateProvider>();
  WHITTLE_TRY(Refresh());
  auto options = tls::TlsServerCredentialsOptions::Create(provider_);
  WHITTLE_CHECK(options.ok());
  if (is_mutual) {
    options->set_root_certificate_provider(provider_);
    options->set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return tls::TlsServerCredentials(*options);
}

// A file that changes between the reading and the check is read again on the next turn.
Result<bool> Certificates::Refresh() {
  if (!provider_) return false;
  const std::string& authorities_path = config_.tls_client_authorities;
  const std::string chain = WHITTLE_TRY(ReadSecret(config_.tls_certificate, "--tls-cert"));
  const std::string key = WHITTLE_TRY(ReadSecret(config_.tls_key, "--tls-key"));
  const std::string authorities =
      authorities_path.empty() ? "" : WHITTLE_TRY(ReadSecret(authorities_path, "--tls-client-ca"));
  if (!loaded_.empty() && loaded_ == chain + key + authorities) return false;
  WHITTLE_TRY(CheckKeyPair(config_.tls_certificate, config_.tls_key));
  if (!authorities_path.empty()) WHITTLE_TRY(CheckAuthorities(authorities_path, "--tls-client-ca"));

  std::vector<tls::IdentityKeyOrSignerCertPair> pairs = {{.private_key = key, .certificate_chain = chain}};
  if (!provider_->UpdateIdentityKeyCertPair(std::move(pairs)).ok() ||
      (!authorities.empty() && !provider_->UpdateRoot(authorities).ok())) {
    return Fail(Reason::kOptionInvalid, "gRPC refuses the TLS files; give PEM files");
  }
  loaded_ = chain + key + authorities;
  return true;
}

}  // namespace whittle::server
