// What the command line prints. Text from a server is made printable here.
#pragma once

#include <string>

#include "client/client.h"
#include "core/api/report.h"
#include "whittle/v1/service.pb.h"

namespace whittle::cli {

std::string SummaryScreen(const v1::Summary& summary);
// What was folded and what was written.
std::string ClosingLines(const v1::Summary& summary, const std::string& output, Duration elapsed);
std::string ClosingLines(const v1::FolderReport& report, const client::Request& request, Duration elapsed);
std::string RewritesScreen(const v1::GetCapabilitiesResponse& capabilities);
std::string StatusScreen(const std::string& server, const v1::GetCapabilitiesResponse& capabilities);

}  // namespace whittle::cli
