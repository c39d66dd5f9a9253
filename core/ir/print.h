#pragma once

#include <cstdint>
#include <string>

#include "core/ir/graph.h"

namespace whittle {

enum class PrintStyle : uint8_t {
  kNamed,      // With the model's names, and each value's type.
  kCanonical,  // With numbers for names and no inferred types: graphs that differ only in names print alike.
};

// A listing close to ONNX's text syntax, with each constant shown where it is read.
std::string Print(const Graph& graph, PrintStyle style);

}  // namespace whittle
