#include "client/cli/server_flags.h"

#include "rpc/unit_flags.h"

namespace whittle::cli {

CLI::Option* DeclareServerFlags(CLI::App& command, ServerArguments& arguments, const std::string& help) {
  client::ConnectionOptions& connection = arguments.connection;
  command.option_defaults()->group("Server");
  CLI::Option* server =
      command.add_option("--server", arguments.address, help)->envname("WHITTLE_SERVER")->type_name("HOST:PORT");
  AddTimeFlag(command, "--timeout", connection.timeout, "Give up after this time, as in 90s or 10m");
  AddCountFlag(
      command, "--retries", 0, 1000, [&connection](int count) { connection.retries = count; },
      "If unavailable (default: 8; 3 if nobody answers)");
  command.add_option("--token-file", arguments.token_file, "Send this token (default: WHITTLE_TOKEN)")
      ->type_name("FILE");
  command.add_flag("--tls", connection.uses_tls, "Use TLS; each of the next three implies it");
  command.add_option("--tls-ca", connection.tls_authorities, "Trust these certificates, and not the system's")
      ->type_name("FILE");
  auto* certificate =
      command.add_option("--tls-cert", connection.tls_certificate, "Show this certificate")->type_name("FILE");
  auto* key = command.add_option("--tls-key", connection.tls_key, "Its private key")->type_name("FILE");
  certificate->needs(key);
  key->needs(certificate);
  return server;
}

}  // namespace whittle::cli
