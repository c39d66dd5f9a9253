#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "tests/support/files.h"

namespace whittle::test {

struct Finished {
  int status = 0;  // As a shell gives it: 128 plus the number of a signal that ended the process.
  std::string out;
  std::string err;
};

// A program running in the background. It is killed, by its id, if it outlives this.
class Process {
 public:
  explicit Process(std::vector<std::string> words);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  std::string err() const { return ReadFile(folder_ / "err"); }
  std::vector<pid_t> Children() const;
  Finished Wait();

 private:
  TempFolder folder_;
  pid_t id_ = 0;
};

inline Finished RunProgram(std::vector<std::string> words) { return Process(std::move(words)).Wait(); }

// Polls until the condition holds. False after a minute.
bool Eventually(const std::function<bool()>& condition);

}  // namespace whittle::test
