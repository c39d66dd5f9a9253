#pragma once

#include <string>

namespace whittle::test {

// A model in ONNX's text syntax, built from the patterns that rules match and their near misses, with shared
// values, extra outputs, subgraphs and the dynamic sizes N and M. It may fail at some sizes.
std::string RandomGraph(unsigned seed);

}  // namespace whittle::test
