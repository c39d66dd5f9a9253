#include "core/rewrite/attention_scales.h"

#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"

namespace whittle {
namespace {

bool FeedsSoftmax(const Node& product) {
  const Node* consumer = SoleConsumer(*product.output(0));
  if (consumer != nullptr && consumer->op() == Op::kAdd) consumer = SoleConsumer(*consumer->output(0));
  return consumer != nullptr && consumer->op() == Op::kSoftmax;
}

}  // namespace

bool HasScalesFromRoots(const Node& product) {
  static const m::Pattern scaled = m::Dynamic(m::OneUse(m::InOrder(m::Any() * m::Sqrt())));
  static const m::Pattern pattern = m::MatMul(scaled, scaled);
  return m::Find(pattern, product) && FeedsSoftmax(product);
}

bool IsRootOfAttentionScale(const Node& node) {
  return node.op() == Op::kSqrt && std::ranges::any_of(node.output(0)->uses(), [](const Use& use) {
           const Node* product = use.user().op() == Op::kMul ? SoleConsumer(*use.user().output(0)) : nullptr;
           return use.slot() == 1 && product != nullptr && HasScalesFromRoots(*product);
         });
}

}  // namespace whittle
