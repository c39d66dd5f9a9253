// The names that a local and a remote run both give to files.
#pragma once

#include "client/client.h"
#include "core/base/text.h"

namespace whittle::client {

// The request's options, with the data file named after the output.
inline v1::Options OptionsOf(const Request& request) {
  v1::Options options = request.options;
  if (options.data_file_name().empty()) options.set_data_file_name(request.output.filename().string() + ".data");
  return options;
}

inline std::string DisplayName(const std::filesystem::path& file) { return Printable(file.filename().string()); }

// A job does not know what the user calls its models.
inline v1::Summary WithModelNames(v1::Summary summary, const Request& request) {
  if (summary.input().files_size() > 0) summary.mutable_input()->mutable_files(0)->set_name(DisplayName(request.input));
  if (summary.output().files_size() > 0)
    summary.mutable_output()->mutable_files(0)->set_name(DisplayName(request.output));
  return summary;
}

}  // namespace whittle::client
