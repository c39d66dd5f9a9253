// The subcommands of `whittle`. Each prints its result on standard output.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/server_flags.h"
#include "core/base/error.h"
#include "core/pipeline/catalogue.h"
#include "whittle/v1/options.pb.h"

namespace whittle::cli {

struct OptimizeArguments {
  const Catalogue* catalogue = nullptr;
  std::string input;
  std::string output;
  ServerArguments server;
  std::string request_id;
  std::string sample;
  std::vector<std::string> reports;
  std::optional<int> jobs;
  int event_socket = -1;
  bool is_in_place = false;
  bool explains = false;
  bool is_quiet = false;
  v1::Options options;
};

struct VerifyArguments {
  std::string original;
  std::string result;
  std::string sample;
  std::vector<std::string> reports;
  bool is_quiet = false;
  v1::Options options;
};

// An input may be a folder, and may be on the Hub.
Result<> RunOptimize(const OptimizeArguments& arguments);
Result<> RunVerify(const VerifyArguments& arguments);
Result<> RunInspect(const std::string& input, bool shows_graph);
// Prints the HTML page of a JSON report.
Result<> RunRender(const std::string& path);
// With no server, lists this program's own.
Result<> RunRewrites(const ServerArguments& server, const Catalogue& catalogue);
Result<> RunStatus(const ServerArguments& server);

// Removes unfinished files, prints the error and ends the process, from any thread.
[[noreturn]] void Abandon(const Error& error);

// The whole program, with these passes. Gives its exit status.
int Main(int count, char** words, const Catalogue& catalogue);

}  // namespace whittle::cli
