// network.h, for `whittle`.

#include <unistd.h>

#include <fstream>
#include <vector>

#include "client/cli/network.h"
#include "core/base/child_process.h"
#include "core/base/file.h"

namespace whittle::cli {
namespace {

// Returns only if it fails.
std::unexpected<Error> HandOver() {
  const std::string program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("whittle-remote");
  std::vector<std::string> words;
  std::ifstream command_line("/proc/self/cmdline");
  for (std::string word; std::getline(command_line, word, '\0');) words.push_back(word);
  execv(program.c_str(), PointersTo(words).data());
  return FailFromErrno("start", program);
}

}  // namespace

Result<Remote> Connect(const ServerArguments& /*arguments*/) { return HandOver(); }

Result<std::filesystem::path> FetchFromHub(const hub::FetchRequest& /*request*/) { return HandOver(); }

}  // namespace whittle::cli
