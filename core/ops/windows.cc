// The shape rule of convolutions and pools.

#include "core/base/error.h"
#include "core/ops/shapes.h"
#include "core/ops/views.h"

namespace whittle::ops {
namespace {

// How a convolution or a pool walks one spatial axis.
struct WindowAxis {
  Dim reach;  // Of the dilated kernel.
  int64_t stride = 1;
  Dim padding = 0;
  bool pads_itself = false;
  bool is_dilated = false;
};

// Nothing if the attributes do not fit the rank.
std::optional<std::vector<WindowAxis>> WindowsOf(const Node& node, size_t count) {
  const Window view(node);
  const Shape* weight = node.input(1) == nullptr ? nullptr : node.input(1)->shape();
  const bool has_weight = weight != nullptr && weight->size() == count + 2;
  const Shape kernel = has_weight ? Shape(weight->begin() + 2, weight->end()) : ShapeOf(view.kernel_shape());
  const Ints strides = view.strides(count);
  const Ints dilations = view.dilations(count);
  const std::string_view mode = view.auto_pad();
  const Ints pads = view.pads(count);
  const bool is_explicit = mode.empty() || mode == "NOTSET";
  if (!is_explicit && view.lists_pads()) return std::nullopt;
  if (kernel.size() != count || strides.size() != count || dilations.size() != count || pads.size() != 2 * count)
    return std::nullopt;
  std::vector<WindowAxis> windows;
  for (size_t i = 0; i < count; ++i) {
    windows.push_back({.reach = (kernel[i] - 1) * dilations[i] + 1,
                       .stride = strides[i],
                       .padding = Dim(pads[i]) + pads[i + count],
                       .pads_itself = mode.starts_with("SAME"),
                       .is_dilated = dilations[i] != 1});
  }
  return windows;
}

// Runtimes differ on the last window under ceil_mode, and on automatic padding of a dilated window.
std::expected<Dim, std::string> SizeAfter(const Node& node, const Dim& size, const WindowAxis& window) {
  if (Window(node).ceil_mode() && window.stride != 1) return Dim();
  if (window.pads_itself) return window.is_dilated ? Dim() : FloorDiv(size + window.stride - 1, window.stride);
  const Dim slack = size + window.padding - window.reach;
  const bool is_conv = node.input(1) != nullptr;
  if (is_conv && ProvablyAtLeast(0, slack + window.stride))
    return std::unexpected("its kernel is larger than its input");
  if (window.stride == 1) return Max(slack + 1, 0);
  // Where a strided window does not quite fit, ONNX Runtime takes it once. Short of that a Conv fails, and a
  // pool may give nothing.
  return is_conv || ProvablyAtLeast(slack, 0) ? FloorDiv(Max(slack, 0), window.stride) + 1 : Dim();
}

Dim SizeBefore(const Node& node, const Dim& size, const WindowAxis& window, size_t axis) {
  const Ints extra = node.attribute_or("output_padding", Ints(axis + 1, 0));
  if (window.pads_itself || node.FindAttribute("output_shape") != nullptr || axis >= extra.size()) return {};
  return Max((size - 1) * window.stride + extra[axis] + window.reach - window.padding, 0);
}

}  // namespace

Inferred InferWindowed(const Node& node) {
  const Shape* input = node.input(0)->shape();
  const auto windows = input == nullptr || input->size() < 3 ? std::nullopt : WindowsOf(node, input->size() - 2);
  std::vector types = {Type::OfTensor(node.input(0)->dtype()), Type::OfTensor(DType::kInt64)};
  if (!windows) return types;
  Shape shape = *input;
  const bool is_transposed = node.op() == Op::kConvTranspose;
  if (node.input(1) != nullptr) {
    const Shape weight = node.input(1)->shape() != nullptr ? *node.input(1)->shape() : Shape(shape.size());
    const int64_t groups = Conv(node).group();
    if (weight.size() != shape.size() || ProvablyDifferent(shape[1], is_transposed ? weight[0] : weight[1] * groups)) {
      return std::unexpected("its weight " + ToString(weight) + " does not fit its input " + ToString(shape));
    }
    shape[1] = is_transposed ? weight[1] * groups : weight[0];
  }
  for (size_t i = 0; i < windows->size(); ++i) {
    Dim& size = shape[i + 2];
    size = is_transposed ? SizeBefore(node, size, (*windows)[i], i) : WHITTLE_TRY(SizeAfter(node, size, (*windows)[i]));
  }
  for (Type& type : types) type = type.WithShape(shape);
  return types;
}

}  // namespace whittle::ops
