#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "whittle/v1/report.pb.h"

namespace whittle::cli {

// The files that --report names. Each is JSON or HTML, by its extension.
class ReportFiles {
 public:
  struct Surroundings {
    // Models, folders of them, and any other file that the command reads.
    std::vector<std::filesystem::path> inputs;
    std::filesystem::path output;
    bool is_folder = false;
  };

  // Before the job, so that a bad path costs no work and leaves no model without its report. No report may be an input.
  // Its folder must exist, or be the output folder.
  static Result<ReportFiles> Check(const std::vector<std::string>& paths, const Surroundings& around);

  bool empty() const { return paths_.empty(); }
  Result<> Write(const v1::Summary& summary) const;
  Result<> Write(const v1::FolderReport& report) const;

 private:
  template <class Report>
  Result<> WriteAll(const Report& report) const;

  std::vector<std::string> paths_;
};

}  // namespace whittle::cli
