// Typed views of nodes, which hide operand slots, defaults, and what opsets have moved between attributes and inputs.
#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/ir/graph.h"
#include "core/ops/attributes.h"

namespace whittle::ops {

// An attribute that a node does not have reads as the default of the view's own operator. So a MatMul is a Gemm with
// alpha 1, and no Conv is in training mode.
class View {
 public:
  const Node& node() const { return *node_; }
  const Value& x() const { return *node_->input(0); }

 protected:
  View(const Node& node, Op row) : node_(&node), row_(row) {}
  Attributes attributes() const { return {*node_, row_}; }

 private:
  const Node* node_;
  Op row_;
};

// A convolution or a pool. `count` is the number of its spatial axes.
class Window : public View {
 public:
  explicit Window(const Node& node) : View(node, Op::kAveragePool) {}

  std::string_view auto_pad() const { return attributes().String("auto_pad"); }
  bool ceil_mode() const { return attributes().Flag("ceil_mode"); }
  bool count_include_pad() const { return attributes().Flag("count_include_pad"); }
  // Empty where a convolution leaves it to its weight.
  Ints kernel_shape() const { return node().attribute_or("kernel_shape", Ints()); }
  Ints strides(size_t count) const { return node().attribute_or("strides", Ints(count, 1)); }
  Ints dilations(size_t count) const { return node().attribute_or("dilations", Ints(count, 1)); }
  // Before each axis, and then after each.
  Ints pads(size_t count) const { return node().attribute_or("pads", Ints(2 * count, 0)); }
  bool lists_pads() const { return node().FindAttribute("pads") != nullptr; }
  bool has_padding() const;
  bool is_dilated() const;
};

// Also for a ConvTranspose.
class Conv : public Window {
 public:
  using Window::Window;

  const Value& weight() const { return *node().input(1); }
  const Value* bias() const { return node().input(2); }
  int64_t group() const { return Attributes(node(), Op::kConv).Int("group"); }
};

// alpha * a * b + beta * c
class Gemm : public View {
 public:
  explicit Gemm(const Node& node) : View(node, Op::kGemm) {}

  const Value& a() const { return x(); }
  const Value& b() const { return *node().input(1); }
  const Value* c() const { return node().input(2); }
  float alpha() const { return attributes().Float("alpha"); }
  float beta() const { return attributes().Float("beta"); }
  bool transposes_a() const { return attributes().Flag("transA"); }
  bool transposes_b() const { return attributes().Flag("transB"); }
};

class BatchNormalization : public View {
 public:
  explicit BatchNormalization(const Node& node) : View(node, Op::kBatchNormalization) {}

  const Value& scale() const { return *node().input(1); }
  const Value& bias() const { return *node().input(2); }
  const Value& mean() const { return *node().input(3); }
  const Value& variance() const { return *node().input(4); }
  float epsilon() const { return attributes().Float("epsilon"); }
  bool is_training() const { return attributes().Flag("training_mode"); }
};

class Clip : public View {
 public:
  explicit Clip(const Node& node) : View(node, Op::kClip) {}

  // Nothing unless the bound is given and constant.
  std::optional<double> min() const { return Number("min", min_operand()); }
  std::optional<double> max() const { return Number("max", max_operand()); }
  // Null if it is left out, and before opset 11.
  const Value* min_operand() const { return node().input(1); }
  const Value* max_operand() const { return node().input(2); }

 private:
  std::optional<double> Number(std::string_view attribute, const Value* operand) const;
};

class Pad : public View {
 public:
  explicit Pad(const Node& node) : View(node, Op::kPad) {}

  // Nothing unless it pads with one number, which is constant.
  std::optional<double> constant_value() const;
};

// Any of the Reduce family.
class Reduce : public View {
 public:
  explicit Reduce(const Node& node) : View(node, Op::kReduceSum) {}

  bool keeps_dims() const { return attributes().Flag("keepdims"); }
  // For each axis of an input of this rank, whether it is reduced. Nothing if that is only known at run time.
  std::expected<std::optional<std::vector<bool>>, std::string> MarkAxes(size_t rank) const;
  // From the front, in rising order. Nothing if they or the rank are unknown.
  std::optional<Ints> axes() const;
};

// Also for a DequantizeLinear.
class QuantizeLinear : public View {
 public:
  explicit QuantizeLinear(const Node& node) : View(node, Op::kQuantizeLinear) {}

  const Value& real() const { return quantizes() ? x() : *node().output(0); }
  const Value& quantized() const { return quantizes() ? *node().output(0) : x(); }
  const Value& scale() const { return *node().input(1); }
  const Value* zero_point() const { return node().input(2); }
  int64_t block_size() const { return attributes().Int("block_size"); }
  int64_t precision() const { return attributes().Int("precision"); }

 private:
  bool quantizes() const { return node().op() == Op::kQuantizeLinear; }
};

}  // namespace whittle::ops
