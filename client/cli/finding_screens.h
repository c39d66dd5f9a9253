// What the command line prints of a job's findings. Each is empty if there is nothing to say.
#pragma once

#include <string>

#include "whittle/v1/report.pb.h"

namespace whittle::cli {

std::string VerificationScreen(const v1::Summary& summary);
std::string ConversionScreen(const v1::Summary& summary);
std::string QuantizationScreen(const v1::Summary& summary);
std::string VariantsScreen(const v1::Summary& summary);
std::string AccuracyScreen(const v1::Summary& summary);
std::string InterfaceScreen(const v1::Summary& summary);
std::string ExplanationScreen(const v1::Summary& summary);
std::string FolderScreen(const v1::FolderReport& report);

}  // namespace whittle::cli
