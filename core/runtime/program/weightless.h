#pragma once

#include <onnx/onnx_pb.h>

namespace whittle::runtime {

// Turns the external initializers of every graph into inputs of the model, of the same type and shape. It then loads
// as it would have, at the cost of its nodes alone.
void MakeWeightsInputs(onnx::ModelProto& model);

}  // namespace whittle::runtime
