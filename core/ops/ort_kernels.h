// The element types for which ONNX Runtime has a kernel on the CPU. Schemas allow many more.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/ir/graph.h"

namespace whittle::ops {

// `dtype` is that of the operator's data. True for an unknown type, and for an operator that the runtime expands.
bool HasOrtKernel(std::string_view op_type, int64_t opset, DType dtype);
bool HasOrtKernel(const Node& node);

// Whether the runtime has kernels for an operator just before this version of it, and none at all for this one.
bool OrtKernelsEndAt(std::string_view op_type, int64_t version);

}  // namespace whittle::ops
