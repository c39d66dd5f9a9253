// A Pad before an operator that can pad for itself.

#include <limits>

#include "core/ops/slicing.h"
#include "core/rewrite/builders.h"
#include "core/rules/matching.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// What a Pad adds before and after each spatial axis, if that is all that it does.
std::optional<Ints> SpatialPads(const Node& pad) {
  constexpr int64_t kMostPadding = 1 << 20;
  const Shape* shape = pad.input(0)->shape();
  const auto pads = shape == nullptr || shape->size() < 3 ? std::nullopt : ops::PadsOf(pad, shape->size());
  if (!pads) return std::nullopt;
  Ints spatial;
  for (size_t i = 0; i < pads->size(); ++i) {
    const int64_t amount = (*pads)[i].number().value_or(-1);
    const bool is_spatial = i % shape->size() >= 2;
    if (amount < 0 || amount > (is_spatial ? kMostPadding : 0)) return std::nullopt;
    if (is_spatial) spatial.push_back(amount);
  }
  return spatial;
}

std::optional<double> PaddingValue(const Node& pad) {
  if (pad.attribute_or<std::string>("mode", "constant") != "constant") return std::nullopt;
  return pad.input(2) != nullptr ? FillOf(pad.input(2)) : pad.attribute_or("value", 0.0F);
}

// A MaxPool's own padding never wins, and neither does a zero beside the result of a Relu. Padding of -inf differs:
// ONNX Runtime starts each window from the lowest finite number.
bool PadsAlike(const Node& window, const Node& pad) {
  return PaddingValue(pad) == 0 && (window.op() != Op::kMaxPool || ops::ProducerIf(pad.input(0), Op::kRelu) != nullptr);
}

// Runtimes want each window of a pool to hold a real element, and differ on one that hangs over the end.
bool PoolTakes(const Node& pool, const Ints& own, const Ints& pads, const Shape& input) {
  const Ints kernel = pool.attribute_or("kernel_shape", Ints());
  const Ints dilations = pool.attribute_or("dilations", Ints());
  if (kernel.size() * 2 != pads.size() || pool.attribute_or<int64_t>("ceil_mode", 0) != 0 ||
      pool.output(1) != nullptr || std::ranges::count(dilations, 1) != std::ssize(dilations))
    return false;
  for (size_t i = 0; i < pads.size(); ++i) {
    if (pads[i] >= kernel[i % kernel.size()] || !ProvablyAtLeast(input[2 + i % kernel.size()], 1)) return false;
  }
  return pool.op() == Op::kMaxPool || pool.attribute_or<int64_t>("count_include_pad", 0) != 0 ||
         std::ranges::count(own, 0) == std::ssize(own);
}

// Conv(Pad(x)) => Conv(x) with more padding, and the same for pools
Outcome FoldPad(const Node& root, Patch& patch) {
  constexpr int64_t kCountsPadding = 7;
  const Node* pad = SoleProducerIf(root.input(0), Op::kPad);
  if (pad == nullptr || (root.op() == Op::kAveragePool && root.opset() < kCountsPadding)) return NoMatch();
  auto pads = SpatialPads(*pad);
  if (!pads) return Decline("the Pad does more than add fixed amounts to the spatial axes");
  if (!PadsAlike(root, *pad)) return Decline("the Pad fills with another value");
  const Ints own = root.attribute_or("pads", Ints(pads->size(), 0));
  const auto mode = root.attribute_or<std::string>("auto_pad", "NOTSET");
  const bool is_explicit = mode == "NOTSET" || (mode == "VALID" && root.FindAttribute("pads") == nullptr);
  const auto is_ordinary = [](int64_t amount) { return amount >= 0 && amount <= std::numeric_limits<int32_t>::max(); };
  if (!is_explicit || own.size() != pads->size() || !std::ranges::all_of(own, is_ordinary))
    return Decline("the node chooses its own padding");
  std::ranges::transform(*pads, own, pads->begin(), std::plus());
  if (root.op() != Op::kConv && !PoolTakes(root, own, *pads, *pad->input(0)->shape()))
    return Decline("the pool may treat its own padding differently; try --dim");
  Draft draft(patch, root);
  if (root.op() == Op::kAveragePool) draft.Set("count_include_pad", int64_t{1});
  return patch.Replace(*draft.SetInput(0, pad->input(0)).Unset("auto_pad").Set("pads", *pads).EmitNode(1).output(0));
}

}  // namespace

std::vector<Rule> Padding() {
  return {
      // A runtime may take another path through a window that has padding.
      {.name = "fold-pad",
       .description = "A Pad goes into the Conv or pool after it",
       .roots = {Op::kConv, Op::kAveragePool, Op::kMaxPool},
       .numerics = Numerics::kRounding,
       .keeps_arithmetic = true,
       .apply = FoldPad},
  };
}

}  // namespace whittle::rules
