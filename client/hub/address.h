#pragma once

#include <string>
#include <string_view>

#include "core/base/error.h"

namespace whittle::hub {

inline constexpr std::string_view kScheme = "hf://";

// hf://[models/|datasets/|spaces/]OWNER/NAME[@REVISION][/PATH]
struct Address {
  static Result<Address> Parse(std::string_view text);

  std::string kind = "models";
  std::string repository;  // As in "OWNER/NAME".
  std::string revision = "main";
  std::string path;  // Empty for the whole repository.
};

// Whether a relative path stays under the folder that it is joined to, in its one spelling.
bool IsPlainPath(std::string_view path);

}  // namespace whittle::hub
