#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace whittle::runtime {

// Other ways to write a serialized model, for a runtime that lacks one of its operators: under the opset before those
// that only added types, and with the function bodies of ONNX's schemas in place of its nodes. The runtime refuses any
// that uses what an older opset lacks. The nodes must read initializers alone.
std::vector<std::string> DowngradesOf(std::string_view serialized);

}  // namespace whittle::runtime
