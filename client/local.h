#pragma once

#include "client/client.h"
#include "core/pipeline/catalogue.h"

namespace whittle::client {

// OptimizeLocally, with these passes.
Result<v1::Summary> OptimizeWith(const Catalogue& catalogue, const Request& request);

}  // namespace whittle::client
