// Layers whose constant parameters can take in a scale and a shift of each channel.
#pragma once

#include <optional>
#include <string_view>

#include "core/rewrite/patch.h"

namespace whittle::rules {

// x * scale + shift. Both are constant vectors with one element for each channel, in float or double. Either may
// be null, and then changes nothing.
struct ChannelMap {
  const Value* scale = nullptr;
  const Value* shift = nullptr;
};

// A constant in the type that weights are computed in: float for float16 weights, which are rounded once at the end.
const Value& Widened(Patch& patch, const Value& constant);

// A convolution, a Gemm, a MatMul with the Add of its bias if there is one, or a normalization.
class Layer {
 public:
  // The layer that ends in this node. Its parameters may be overridable.
  static std::optional<Layer> EndingIn(const Node& last);

  const Value* bias() const { return bias_; }
  const Node& node() const { return *node_; }
  // The channels of its input, and of its output, are this many axes from the back.
  size_t axes_after_channels() const { return axes_after_channels_; }
  int64_t input_channels() const { return groups_ * view_[is_output_major_ ? 1 : 0]; }
  int64_t output_channels() const { return groups_ * view_[is_output_major_ ? 0 : 1]; }
  bool is_product() const { return node_->op() == Op::kMatMul || node_->op() == Op::kGemm; }
  bool has_constant_parameters() const;
  // Whether a shift after it, or before it, can go into a bias with no new node.
  bool takes_output_shift() const;
  bool takes_input_shift() const;

  // The layer that gives map(layer(x)).
  const Value& Then(Patch& patch, const ChannelMap& map) const;
  // The layer that gives layer(map(x)).
  const Value& After(Patch& patch, const ChannelMap& map, const Value& x) const;

 private:
  bool FindView();
  DType dtype() const { return node_->input(1)->dtype(); }
  // These two decline the patch if the new parameter would not do what the two old ones did.
  const Value& Scaled(Patch& patch, const Value& parameter, const Value& scale) const;
  const Value& Shifted(Patch& patch, const Value* bias, const Value& shift) const;
  const Value& WeightView(Patch& patch) const;
  const Value& AlongSide(Patch& patch, const Value& vector, bool is_output) const;
  const Value* WideBias(Patch& patch) const;
  const Value& Rebuild(Patch& patch, const Value& x, const Value* weight, const Value* bias) const;

  const Node* node_ = nullptr;
  const Node* bias_node_ = nullptr;  // The Add after a MatMul.
  const Value* bias_ = nullptr;
  size_t axes_after_channels_ = 0;
  // The weight is seen as [groups, view[0], view[1], view[2]]: two axes of channels, and the kernel.
  int64_t groups_ = 1;
  Ints view_;
  bool is_output_major_ = true;
};

// Whether a constant broadcasts as a scalar or along one axis with this many after it, and leaves the rank as it is.
bool IsPerChannel(const Value& constant, int64_t channels, size_t axes_after, size_t rank);

// Such a constant as a vector, widened.
const Value& AsChannelVector(Patch& patch, const Value& constant, int64_t channels);

}  // namespace whittle::rules
