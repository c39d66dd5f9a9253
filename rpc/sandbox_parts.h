// The words for a server's sandbox, which its log, its metrics and `whittle status` share.
#pragma once

#include <array>
#include <string>

#include "whittle/v1/service.pb.h"

namespace whittle {

struct SandboxPart {
  const char* name;
  const char* need;
  bool is_enforced;
};

inline std::array<SandboxPart, 3> PartsOf(const v1::Sandbox& sandbox) {
  return {{{"files", "Landlock, from Linux 5.19", sandbox.files()},
           {"system_calls", "seccomp", sandbox.system_calls()},
           {"signals", "Landlock, from Linux 6.12", sandbox.signals()}}};
}

// As in "on" and "incomplete; no limit on signals, which needs ...".
inline std::string Describe(const v1::Sandbox& sandbox) {
  if (!sandbox.files() && !sandbox.system_calls()) return "off";
  std::string gaps;
  for (const SandboxPart& part : PartsOf(sandbox)) {
    if (!part.is_enforced) gaps += std::string("; no limit on ") + part.name + ", which needs " + part.need;
  }
  return gaps.empty() ? "on" : "incomplete" + gaps;
}

}  // namespace whittle
