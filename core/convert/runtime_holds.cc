#include "core/convert/runtime_holds.h"

#include <algorithm>

#include "core/ir/values.h"
#include "core/ops/operands.h"

namespace whittle::convert {
namespace {

using enum Op;

bool DequantizesWeight(const Node& node) {
  return node.op() == kDequantizeLinear && (StoredTensor(*node.input(0)) != nullptr || node.input(0)->is_constant());
}

// ONNX Runtime 1.32 crashes when it fuses a float16 Transpose that moves the first axis behind the other batch axes
// with a MatMul by a constant.
bool CrashesOrtInFloat16(const Node& node) {
  const Ints perm = node.op() == kTranspose ? ops::PermutationOf(node).value_or(Ints()) : Ints();
  const auto is_layer = [](const Use& use) {
    return use.user().op() == kMatMul && std::ranges::any_of(use.user().inputs(), [](const Value* input) {
             return input->is_constant() || StoredTensor(*input) != nullptr;
           });
  };
  return perm.size() > 2 && (perm.back() == 0 || perm.end()[-2] == 0) &&
         std::ranges::any_of(node.output(0)->uses(), is_layer);
}

// ONNX Runtime 1.32 merges it with its product, puts a Cast of its own on the scales, and then gives zeros.
bool GivesZerosInFloat16(const Node& node) {
  return DequantizesWeight(node) && BitWidth(node.input(0)->dtype()) == 4 && node.graph()->owner() != nullptr;
}

// A runtime makes integer kernels of the nodes between a DequantizeLinear and a QuantizeLinear, unless a Cast parts
// them.
void HoldQuantizer(const Node& node, Holds& holds) {
  constexpr const char* kReason = "its activations are quantized";
  if (node.op() == kQuantizeLinear) {
    holds.Add(node, kReason);
    if (StoredTensor(*node.input(0)) == nullptr) holds.Add(*node.input(0), kReason);
  }
  if (node.op() == kDequantizeLinear && !DequantizesWeight(node)) holds.Add(*node.output(0), kReason);
  if (node.op_type() == "QLinearMatMul") holds.Add(node, kReason);
}

}  // namespace

void HoldForRuntimes(const Model& model, DType half, Holds& holds) {
  for (const Node* node : NodesUnder(model.graph(), Sealed::kSkip)) {
    HoldQuantizer(*node, holds);
    if (half == DType::kFloat16 && CrashesOrtInFloat16(*node))
      holds.Add(*node, "ONNX Runtime crashes on this Transpose in float16");
    if (half == DType::kFloat16 && GivesZerosInFloat16(*node))
      holds.Add(*node, "in a subgraph, ONNX Runtime gets these weights wrong in float16");
  }
}

}  // namespace whittle::convert
