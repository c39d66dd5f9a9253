#pragma once

#include <string>

#include "whittle/v1/report.pb.h"

namespace whittle::cli {

// One line with the flag that is most worth trying on this model next. Empty if there is none.
std::string NextStep(const v1::Summary& summary);

}  // namespace whittle::cli
