#pragma once

#include "whittle/v1/options.pb.h"

namespace CLI {
class App;
}

namespace whittle::cli {

// The flags that mirror the protocol's options. Parsing the command fills `options`.
void DeclareOptionFlags(CLI::App& command, v1::Options& options);

// Those of them that `whittle verify` takes too.
void DeclareSizeFlags(CLI::App& command, v1::Options& options);
void DeclareMaxErrorFlag(CLI::App& command, v1::Options& options);
void DeclareToleranceFlags(CLI::App& command, v1::Options& options);

}  // namespace whittle::cli
