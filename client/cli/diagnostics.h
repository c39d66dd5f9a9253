// Warnings and failures, on standard error.
#pragma once

#include <string>
#include <vector>

#include "core/base/error.h"
#include "whittle/v1/report.pb.h"

namespace whittle::cli {

// Each prints those of a result and of its variants, with the prefix at the start of each line.
void PrintWarnings(const v1::Summary& summary, const std::string& prefix = "");
std::vector<v1::Failure> PrintFailures(const v1::Summary& summary, const std::string& prefix = "");

// Prints both for a folder, and fails as the gravest. `consequence` ends the error.
Result<> PrintDiagnostics(const v1::FolderReport& report, const std::string& consequence);

}  // namespace whittle::cli
