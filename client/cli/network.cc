// For `whittle-remote`.
#include "client/cli/network.h"

#include "core/base/environment.h"
#include "core/base/text.h"
#include "rpc/credentials.h"

namespace whittle::cli {
namespace {

// A token is no flag, since other users can read a command line. Empty for none.
Result<std::string> FindToken(const std::string& file) {
  const std::string text =
      file.empty() ? EnvironmentVariable("WHITTLE_TOKEN") : WHITTLE_TRY(ReadSecret(file, "--token-file"));
  const std::vector<std::string> tokens =
      WHITTLE_TRY(ParseTokens(text, file.empty() ? "WHITTLE_TOKEN" : "--token-file"));
  if (!tokens.empty()) return tokens.front();
  if (file.empty()) return "";
  return Fail(Reason::kOptionInvalid,
              "--token-file " + Quoted(file) + " holds no token; write it on a line of its own");
}

}  // namespace

Result<Remote> Connect(const ServerArguments& arguments) {
  client::ConnectionOptions connection = arguments.connection;
  connection.token = WHITTLE_TRY(FindToken(arguments.token_file));
  connection.trace_parent = EnvironmentVariable("TRACEPARENT");
  const client::Client client(arguments.address, std::move(connection));
  return Remote{.optimize = [client](const client::Request& request) { return client.Optimize(request); },
                .describe = [client] { return client.GetCapabilities(); }};
}

Result<std::filesystem::path> FetchFromHub(const hub::FetchRequest& request) { return hub::Fetch(request); }

}  // namespace whittle::cli
