// Convolutions that one cheaper one can stand for.

#include <algorithm>
#include <ranges>

#include "core/ops/views.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rewrite/ranges.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// Of a float convolution with constant parameters and listed pads.
struct Geometry {
  Ints weight_shape;
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pads;
};

std::optional<Geometry> GeometryOf(const ops::Conv& conv) {
  const Ints shape = conv.weight().type().static_shape().value_or(Ints());
  if (shape.size() < 3 || std::ranges::contains(shape, 0) || !conv.weight().is_constant() ||
      conv.weight().dtype() != DType::kFloat || conv.auto_pad() != "NOTSET" ||
      (conv.bias() != nullptr && !conv.bias()->is_constant()))
    return std::nullopt;
  const size_t axes = shape.size() - 2;
  Geometry geometry{shape, Ints(shape.begin() + 2, shape.end()), conv.strides(axes), conv.dilations(axes),
                    conv.pads(axes)};
  constexpr int64_t kMaxSetting = 1 << 20;
  const auto is_plain = [](const Ints& list, size_t count, int64_t least) {
    return list.size() == count && std::ranges::min(list) >= least && std::ranges::max(list) < kMaxSetting;
  };
  const bool is_valid = is_plain(geometry.strides, axes, 1) && is_plain(geometry.dilations, axes, 1) &&
                        is_plain(geometry.pads, 2 * axes, 0) &&
                        (conv.kernel_shape().empty() || conv.kernel_shape() == geometry.kernel);
  return is_valid ? std::optional(geometry) : std::nullopt;
}

// The zeros, as a Pad lists them, that make the small kernel read what the large one does.
std::optional<Ints> PadsToFit(const Geometry& large, const Geometry& small) {
  const size_t axes = large.kernel.size();
  if (large.strides != small.strides ||
      !std::ranges::equal(std::span(large.weight_shape).first(2), std::span(small.weight_shape).first(2)))
    return std::nullopt;
  Ints zeros(2 * (axes + 2));
  for (size_t axis = 0; axis < axes; ++axis) {
    const int64_t step = large.dilations[axis];
    const int64_t before = large.pads[axis] - small.pads[axis];
    const int64_t after = large.pads[axes + axis] - small.pads[axes + axis];
    if (before < 0 || after < 0 || before % step != 0 ||
        before + after != step * (large.kernel[axis] - small.kernel[axis]) ||
        (small.kernel[axis] > 1 && small.dilations[axis] != step))
      return std::nullopt;
    zeros[2 + axis] = before / step;
    zeros[axes + 4 + axis] = after / step;
  }
  return zeros;
}

// With Concat, which the kernels evaluate, as they do no Pad.
const Value& EmitZeroPadded(Patch& patch, const Value& weight, const Ints& pads) {
  const Value* padded = &weight;
  Ints shape = weight.type().static_shape().value_or(Ints());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto zeros = [&](int64_t count) {
      Ints own = shape;
      own[axis] = count;
      return &patch.Emit(Op::kExpand, {&FloatConstant(patch, weight.dtype(), 0), &IntsConstant(patch, own)});
    };
    std::vector parts = {padded};
    if (pads[axis] > 0) parts.insert(parts.begin(), zeros(pads[axis]));
    if (pads[shape.size() + axis] > 0) parts.push_back(zeros(pads[shape.size() + axis]));
    if (parts.size() > 1) padded = &EmitConcat(patch, parts, static_cast<int64_t>(axis));
    shape[axis] += pads[axis] + pads[shape.size() + axis];
  }
  return *padded;
}

// Conv(x, a) + Conv(x, b) => Conv(x, a + b), which saves the smaller one's time.
Outcome MergeParallel(const Node& root, Patch& patch) {
  static const m::Var x, first, second;
  static const m::Pattern pattern = m::OneUse(m::Bind(first, m::Conv(x))) + m::OneUse(m::Bind(second, m::Conv(x)));
  for (const m::Match& at : m::Matches(pattern, root)) {
    const ops::Conv large(at.node(first));
    const ops::Conv small(at.node(second));
    const std::optional<Geometry> large_geometry = GeometryOf(large);
    const std::optional<Geometry> small_geometry = GeometryOf(small);
    const auto zeros = large_geometry && small_geometry && large.group() == small.group()
                           ? PadsToFit(*large_geometry, *small_geometry)
                           : std::nullopt;
    if (!zeros) continue;
    for (const Value* constant : {&large.weight(), &small.weight(), large.bias(), small.bias()}) {
      if (constant != nullptr && !IsModerateShift(MagnitudeOf(patch, *constant), DType::kFloat))
        return Decline(kExtreme);
    }
    const Value& sum = patch.Emit(Op::kAdd, {&large.weight(), &EmitZeroPadded(patch, small.weight(), *zeros)});
    const Value* bias = large.bias() == nullptr ? small.bias() : large.bias();
    if (large.bias() != nullptr && small.bias() != nullptr)
      bias = &patch.Precompute(patch.Emit(Op::kAdd, {large.bias(), small.bias()}), large.bias());
    return patch.Replace(
        NodeBuilder(patch, large.node()).SetInput(1, &patch.Precompute(sum, &large.weight())).SetInput(2, bias).Emit());
  }
  return NoMatch();
}

const Value& EmitMirrored(Patch& patch, const Value& weight, const Ints& kernel) {
  const Value* mirrored = &weight;
  for (const auto [axis, size] : std::views::enumerate(kernel)) {
    const Ints backwards(std::from_range, std::views::reverse(std::views::iota(int64_t{0}, size)));
    mirrored = &patch.Emit(Op::kGather, {mirrored, &IntsConstant(patch, backwards)}, {{"axis", int64_t{axis + 2}}});
  }
  return *mirrored;
}

// ConvTranspose(x, w) => Conv(x, Mirror(Transpose(w)))
// With a stride of 1 that takes 0.6 of the time in ONNX Runtime, and the same in OpenVINO. Other strides gain nothing.
Outcome ConvForTranspose(const Node& root, Patch& patch) {
  constexpr int64_t kMaxKernel = 64;
  const ops::Conv conv(root);
  const std::optional<Geometry> geometry = GeometryOf(conv);
  if (!geometry || conv.group() != 1 || std::ranges::max(geometry->strides) > 1 ||
      std::ranges::max(geometry->kernel) > kMaxKernel || root.FindAttribute("output_shape") != nullptr ||
      std::ranges::any_of(root.attribute_or("output_padding", Ints()), std::identity()))
    return NoMatch();
  Ints pads = geometry->pads;
  for (auto&& [place, pad] : std::views::enumerate(pads)) {
    const size_t axis = place % geometry->kernel.size();
    pad = geometry->dilations[axis] * (geometry->kernel[axis] - 1) - pad;
  }
  if (std::ranges::min(pads) < 0) return NoMatch();
  // A Conv multiplies its padding too.
  if (std::isinf(MagnitudeOf(patch, conv.weight()))) return Decline(kExtreme);
  Ints perm = ops::AllAxes(geometry->weight_shape.size());
  std::swap(perm[0], perm[1]);
  const Value& weight = EmitTranspose(patch, EmitMirrored(patch, conv.weight(), geometry->kernel), perm);
  std::vector inputs = root.inputs();
  inputs[1] = &patch.Precompute(weight, &conv.weight());
  return patch.Replace(patch.Emit(Op::kConv, inputs, {{"dilations", geometry->dilations}, {"pads", pads}}));
}

}  // namespace

std::vector<Rule> Convolutions() {
  using enum Exactness;
  using enum Op;
  return {
      {"merge-parallel-convolutions",
       "The sum of two convolutions of one input becomes one, if a kernel fits into the other",
       {kAdd},
       kRounding,
       MergeParallel},
      {"convolve-for-transpose",
       "A ConvTranspose with strides of 1 becomes a Conv",
       {kConvTranspose},
       kRounding,
       ConvForTranspose},
  };
}

}  // namespace whittle::rules
