// The sections of the HTML report on a change of precision. Each is empty if there is nothing to say.
#pragma once

#include "client/cli/html.h"
#include "whittle/v1/report.pb.h"

namespace whittle::cli {

Html AccuracySection(const v1::Accuracy& accuracy);
Html QuantizationSection(const v1::Summary& summary);
Html ConversionSections(const v1::Summary& summary);

}  // namespace whittle::cli
