#pragma once

#include <string>

namespace whittle::test {

// A model in ONNX's text syntax, made of what an optimizer is tempted to get wrong: bodies that never run, rare types,
// old opsets and IR 3, guards and extreme constants. Its inputs have the dynamic sizes N and M.
std::string HazardGraph(unsigned seed);

}  // namespace whittle::test
