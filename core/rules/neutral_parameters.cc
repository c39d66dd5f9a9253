// Parameters of layers that change nothing.

#include <array>

#include "core/ops/op_def.h"
#include "core/rewrite/builders.h"
#include "core/rules/matching.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// Also where the zeros are made, and then cut or spread, at run time.
bool IsAllZeros(const Value* value) {
  constexpr std::array kMovesOnly = {Op::kExpand,  Op::kReshape,   Op::kSlice,    Op::kSplit,
                                     Op::kSqueeze, Op::kTranspose, Op::kUnsqueeze};
  constexpr int kFarthest = 4;
  for (int steps = 0; value != nullptr && steps < kFarthest; ++steps) {
    const Node* producer = value->producer();
    if (producer == nullptr) return FillOf(value) == 0;
    if (producer->op() == Op::kConstantOfShape) {
      const auto* fill = producer->attribute<Tensor>("value");
      return fill == nullptr || fill->AsReals() == std::vector{0.0};
    }
    value = std::ranges::contains(kMovesOnly, producer->op()) ? producer->input(0) : nullptr;
  }
  return false;
}

// Conv(x, w, zeros) => Conv(x, w)
Outcome RemoveZeroBias(const Node& root, Patch& patch) {
  if (!IsAllZeros(root.input(2)) || (root.op() == Op::kGemm && !GemmBiasIsOptional(root.opset()))) return NoMatch();
  return patch.Replace(Draft(patch, root).SetInput(2, nullptr).Emit());
}

// LSTM(..., zeros, zeros) => LSTM(...)
Outcome RemoveZeroState(const Node& root, Patch& patch) {
  const Operation& operation = root.operation();
  const bool is_recurrent = operation.op_type == "LSTM" || operation.op_type == "GRU" || operation.op_type == "RNN";
  if (!is_recurrent || !operation.domain.empty() || operation.callee != nullptr || root.opset() > ops::kNewestOpset)
    return NoMatch();
  // The hidden state, and an LSTM's cell.
  for (const size_t slot : {5, 6}) {
    if (!IsAllZeros(root.input(slot))) continue;
    return patch.Replace(std::vector(std::from_range, Draft(patch, root).SetInput(slot, nullptr).EmitNode().outputs()));
  }
  return NoMatch();
}

// BatchNormalization(x, ones, zeros, zeros, 1 - epsilon) => x
Outcome RemoveStillNormalization(const Node& root, Patch& patch) {
  const auto variance = FillOf(root.input(4));
  const bool is_still = variance && static_cast<float>(*variance) + root.attribute_or("epsilon", 1e-5F) == 1 &&
                        FillOf(root.input(1)) == 1 && FillOf(root.input(2)) == 0 && FillOf(root.input(3)) == 0 &&
                        root.input(0)->dtype() == DType::kFloat;
  if (!is_still || root.attribute_or<int64_t>("training_mode", 0) != 0) return NoMatch();
  return patch.options().keeps_training ? Decline(kKeptForTraining) : patch.Replace(*root.input(0));
}

}  // namespace

std::vector<Rule> NeutralParameters() {
  constexpr Numerics kRounds = Numerics::kRounding;
  return {
      {.name = "remove-zero-bias",
       .description = "A bias of zeros goes from a convolution or a Gemm",
       .roots = {Op::kConv, Op::kConvTranspose, Op::kGemm},
       .numerics = kRounds,
       .keeps_arithmetic = true,
       .apply = RemoveZeroBias},
      {.name = "remove-zero-state",
       .description = "An initial state of zeros goes from an LSTM, GRU or RNN",
       .roots = {Op::kOpaque},
       .numerics = kRounds,
       .keeps_arithmetic = true,
       .apply = RemoveZeroState},
      {.name = "remove-still-normalization",
       .description = "A BatchNormalization that neither shifts nor scales goes",
       .roots = {Op::kBatchNormalization},
       .numerics = kRounds,
       .apply = RemoveStillNormalization},
  };
}

}  // namespace whittle::rules
