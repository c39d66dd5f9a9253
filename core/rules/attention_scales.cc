#include "core/rules/attention_scales.h"

#include "core/rules/matching.h"

namespace whittle::rules {
namespace {

bool IsScaledByRoot(const Value* operand) {
  const Node* scaling = SoleProducerIf(operand, Op::kMul);
  return scaling != nullptr && !operand->is_constant() && ops::ProducerIf(scaling->input(1), Op::kSqrt) != nullptr;
}

bool FeedsSoftmax(const Node& product) {
  const Node* reader = SoleReader(*product.output(0));
  if (reader != nullptr && reader->op() == Op::kAdd) reader = SoleReader(*reader->output(0));
  return reader != nullptr && reader->op() == Op::kSoftmax;
}

}  // namespace

bool HasScalesFromRoots(const Node& product) {
  return product.op() == Op::kMatMul && IsScaledByRoot(product.input(0)) && IsScaledByRoot(product.input(1)) &&
         FeedsSoftmax(product);
}

bool IsRootOfAttentionScale(const Node& node) {
  return node.op() == Op::kSqrt && std::ranges::any_of(node.output(0)->uses(), [](const Use& use) {
           const Node* product = use.user().op() == Op::kMul ? SoleReader(*use.user().output(0)) : nullptr;
           return use.slot() == 1 && product != nullptr && HasScalesFromRoots(*product);
         });
}

}  // namespace whittle::rules
