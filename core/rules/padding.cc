// A Pad before an operator that can pad for itself.

#include <limits>

#include "core/ops/slicing.h"
#include "core/ops/views.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// What a Pad adds before and after each spatial axis, if that is all that it does.
std::optional<Ints> SpatialPads(const Node& pad) {
  constexpr int64_t kMaxPadding = 1 << 20;
  const Shape* shape = pad.input(0)->shape();
  const auto pads = shape == nullptr || shape->size() < 3 ? std::nullopt : ops::PadsOf(pad, shape->size());
  if (!pads) return std::nullopt;
  Ints spatial;
  for (size_t i = 0; i < pads->size(); ++i) {
    const int64_t amount = (*pads)[i].number().value_or(-1);
    const bool is_spatial = i % shape->size() >= 2;
    if (amount < 0 || amount > (is_spatial ? kMaxPadding : 0)) return std::nullopt;
    if (is_spatial) spatial.push_back(amount);
  }
  return spatial;
}

// A MaxPool's own padding never wins, and neither does a zero beside the result of a Relu. Padding of -inf differs:
// ONNX Runtime starts each window from the lowest finite number.
bool PadsAlike(const Node& window, const Node& pad) {
  return ops::Pad(pad).constant_value() == 0 &&
         (window.op() != Op::kMaxPool || ops::ProducerIf(pad.input(0), Op::kRelu) != nullptr);
}

// Runtimes want each window of a pool to hold a real element, and differ on one that hangs over the end.
bool PoolTakes(const ops::Window& pool, const Ints& pads, const Shape& input) {
  const Ints kernel = pool.kernel_shape();
  if (kernel.size() * 2 != pads.size() || pool.ceil_mode() || pool.node().output(1) != nullptr || pool.is_dilated())
    return false;
  for (size_t i = 0; i < pads.size(); ++i) {
    if (pads[i] >= kernel[i % kernel.size()] || !ProvablyAtLeast(input[2 + i % kernel.size()], 1)) return false;
  }
  return pool.node().op() == Op::kMaxPool || pool.count_include_pad() || !pool.has_padding();
}

// Conv(Pad(x)) => Conv(x) with more padding, and the same for pools
Outcome FoldPad(const Node& root, Patch& patch) {
  constexpr int64_t kCountsPadding = 7;
  static const m::Var x, pad;
  static const m::Pattern pattern = m::AnyOp(m::OneUse(m::Bind(pad, m::Pad(x))));
  const m::Match at = m::Find(pattern, root);
  if (!at || (root.op() == Op::kAveragePool && root.opset() < kCountsPadding)) return NoMatch();
  auto pads = SpatialPads(at.node(pad));
  if (!pads) return Decline("the Pad does more than add fixed amounts to the spatial axes");
  if (!PadsAlike(root, at.node(pad))) return Decline("the Pad fills with another value");
  const ops::Window window(root);
  const Ints own = window.pads(pads->size() / 2);
  const bool is_explicit = window.auto_pad() == "NOTSET" || (window.auto_pad() == "VALID" && !window.lists_pads());
  const auto is_ordinary = [](int64_t amount) { return amount >= 0 && amount <= std::numeric_limits<int32_t>::max(); };
  if (!is_explicit || own.size() != pads->size() || !std::ranges::all_of(own, is_ordinary))
    return Decline("the node chooses its own padding");
  std::ranges::transform(*pads, own, pads->begin(), std::plus());
  if (root.op() != Op::kConv && !PoolTakes(window, *pads, *at[x].shape()))
    return Decline("the pool may treat its own padding differently", Remedy::kDim);
  NodeBuilder builder(patch, root);
  if (root.op() == Op::kAveragePool) builder.Set("count_include_pad", int64_t{1});
  return patch.Replace(*builder.SetInput(0, &at[x]).Unset("auto_pad").Set("pads", *pads).EmitNode(1).output(0));
}

}  // namespace

std::vector<Rule> Padding() {
  using enum Exactness;
  using enum Op;
  return {
      // A runtime may take another path through a window that has padding.
      {"fold-pad",
       "A Pad goes into the Conv or pool after it",
       {kConv, kAveragePool, kMaxPool},
       kSameArithmetic,
       FoldPad},
  };
}

}  // namespace whittle::rules
