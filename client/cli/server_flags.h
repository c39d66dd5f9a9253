#pragma once

#include <string>

#include "client/client.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace whittle::cli {

struct ServerArguments {
  std::string address;  // Empty for a local run.
  std::string token_file;
  client::ConnectionOptions connection;
};

// Declares --server, which it returns, and the flags that say how to reach it.
CLI::Option* DeclareServerFlags(CLI::App& command, ServerArguments& arguments, const std::string& help);

}  // namespace whittle::cli
