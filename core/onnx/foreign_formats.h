#pragma once

#include <optional>
#include <string_view>

namespace whittle {

// Something that people mistake for an ONNX model.
struct ForeignFormat {
  std::string_view what;
  std::string_view remedy;
};

// Tells it by the first few hundred bytes of a file that did not parse.
std::optional<ForeignFormat> RecognizeForeignFormat(std::string_view head);

}  // namespace whittle
