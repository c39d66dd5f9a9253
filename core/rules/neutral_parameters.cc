// Parameters of layers that change nothing.

#include <array>

#include "core/ops/op_def.h"
#include "core/ops/views.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// Also where the zeros are made, and then sliced or broadcast, at run time.
bool IsAllZeros(const Value* value) {
  // Exporters build no zeros with these.
  constexpr std::array kNotFollowed = {Op::kFlatten, Op::kGather, Op::kIdentity, Op::kTile};
  constexpr int kMaxSteps = 4;
  for (int steps = 0; value != nullptr && steps < kMaxSteps; ++steps) {
    const Node* producer = value->producer();
    if (producer == nullptr) return ops::FillOf(value) == 0;
    if (producer->op() == Op::kConstantOfShape) {
      const auto* fill = producer->attribute<Tensor>("value");
      return fill == nullptr || fill->AsDoubles() == std::vector{0.0};
    }
    const bool moves =
        ops::HasTrait(producer->op(), ops::Trait::kMovesData) && !std::ranges::contains(kNotFollowed, producer->op());
    value = moves ? producer->input(0) : nullptr;
  }
  return false;
}

// Conv(x, w, zeros) => Conv(x, w)
Outcome RemoveZeroBias(const Node& root, Patch& patch) {
  if (!IsAllZeros(root.input(2)) || (root.op() == Op::kGemm && !GemmBiasIsOptional(root.opset()))) return NoMatch();
  return patch.Replace(NodeBuilder(patch, root).SetInput(2, nullptr).Emit());
}

// LSTM(..., zeros, zeros) => LSTM(...)
Outcome RemoveZeroState(const Node& root, Patch& patch) {
  if (!ops::NameHasTrait(root, ops::Trait::kRecurrent) || !root.operation().is_standard() ||
      root.opset() > ops::kNewestOpset)
    return NoMatch();
  // The hidden state, and an LSTM's cell.
  for (const size_t slot : {5, 6}) {
    if (!IsAllZeros(root.input(slot))) continue;
    return patch.Replace(
        std::vector(std::from_range, NodeBuilder(patch, root).SetInput(slot, nullptr).EmitNode().outputs()));
  }
  return NoMatch();
}

// BatchNormalization(x, ones, zeros, zeros, 1 - epsilon) => x
Outcome RemoveNoOpBatchNormalization(const Node& root, Patch& patch) {
  const ops::BatchNormalization norm(root);
  const auto variance = ops::FillOf(&norm.variance());
  const bool is_no_op = variance && static_cast<float>(*variance) + norm.epsilon() == 1 &&
                        ops::FillOf(&norm.scale()) == 1 && ops::FillOf(&norm.bias()) == 0 &&
                        ops::FillOf(&norm.mean()) == 0 && norm.x().dtype() == DType::kFloat;
  if (!is_no_op || norm.is_training()) return NoMatch();
  return patch.options().keeps_training ? Decline(kKeptForTraining) : patch.Replace(*root.input(0));
}

}  // namespace

std::vector<Rule> NeutralParameters() {
  using enum Exactness;
  using enum Op;
  return {
      {"remove-zero-bias",
       "A bias of zeros goes from a convolution or a Gemm",
       {kConv, kConvTranspose, kGemm},
       kSameArithmetic,
       RemoveZeroBias},
      {"remove-zero-state",
       "An initial state of zeros goes from an LSTM, GRU or RNN",
       {kOpaque},
       kSameArithmetic,
       RemoveZeroState},
      {"remove-still-normalization",
       "A no-op BatchNormalization, which neither shifts nor scales, goes",
       {kBatchNormalization},
       kRounding,
       RemoveNoOpBatchNormalization},
  };
}

}  // namespace whittle::rules
