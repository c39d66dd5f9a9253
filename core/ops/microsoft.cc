// The operators of ONNX Runtime's own domain that --target onnxruntime writes, or that quantized models hold.

#include <array>

#include "core/ops/shapes.h"

namespace whittle::ops {
namespace {

Inferred InferMatMulNBits(const Node& node) {
  const Shape* rows = node.input(0)->shape();
  const int64_t columns = Attributes(node).Int("N");
  if (rows == nullptr || rows->empty() || columns <= 0) return Gives(node, std::nullopt);
  Shape shape = *rows;
  shape.back() = columns;
  return Gives(node, std::move(shape));
}

// A table of uint8 holds several codes in each element.
Inferred InferGatherBlockQuantized(const Node& node) {
  const Attributes attributes(node);
  const Shape* table = node.input(0)->shape();
  const Shape* indices = node.input(1)->shape();
  const int64_t bits = node.input(0)->dtype() == DType::kUint8 ? attributes.Int("bits") : 8;
  std::optional<Shape> shape;
  if (table != nullptr && table->size() == 2 && indices != nullptr && attributes.Int("gather_axis") == 0 &&
      (bits == 2 || bits == 4 || bits == 8)) {
    shape = *indices;
    shape->push_back(table->back() * Dim(8 / bits));
  }
  return std::vector{Type::OfTensor(node.input(2)->dtype(), std::move(shape))};
}

constexpr auto kRows = std::to_array<OpDef>({
    {.op = Op::kMsFastGelu,
     .domain = Domain::kMicrosoft,
     .name = "FastGelu",
     .inputs = {1, 2},
     .traits = Trait::kKeptIfDead | Trait::kTakesFloat16,
     .infer = InferLikeInput},
    {.op = Op::kMsFusedConv,
     .domain = Domain::kMicrosoft,
     .name = "FusedConv",
     .inputs = {2, 4},
     .attributes = {attr::String("activation"), attr::Floats("activation_params"), attr::String("auto_pad", "NOTSET"),
                    attr::Ints("dilations"), attr::Int("group", 1), attr::Ints("kernel_shape"), attr::Ints("pads"),
                    attr::Ints("strides")},
     .traits = Trait::kKeptIfDead,
     .infer = InferWindowed},
    {.op = Op::kMsGatherBlockQuantized,
     .domain = Domain::kMicrosoft,
     .name = "GatherBlockQuantized",
     .inputs = {3, 4},
     .attributes = {attr::Int("bits", 4), attr::Int("block_size", 128), attr::Int("gather_axis"),
                    attr::Int("quantize_axis", 1)},
     .traits = Trait::kKeptIfDead | Trait::kTakesFloat16,
     .infer = InferGatherBlockQuantized},
    {.op = Op::kMsGelu,
     .domain = Domain::kMicrosoft,
     .name = "Gelu",
     .traits = Trait::kKeptIfDead | Trait::kTakesFloat16,
     .infer = InferLikeInput},
    {.op = Op::kMsMatMulNBits,
     .domain = Domain::kMicrosoft,
     .name = "MatMulNBits",
     .inputs = {3, 6},
     .attributes = {attr::Int("K"), attr::Int("N"), attr::Int("accuracy_level"), attr::Int("bits", 4),
                    attr::Int("block_size")},
     .traits = Trait::kKeptIfDead | Trait::kInexact | Trait::kProduct | Trait::kTakesFloat16,
     .infer = InferMatMulNBits},
    {.op = Op::kMsQuickGelu,
     .domain = Domain::kMicrosoft,
     .name = "QuickGelu",
     .attributes = {attr::Float("alpha", 1.702F)},
     .traits = Trait::kKeptIfDead | Trait::kTakesFloat16,
     .infer = InferLikeInput},
});

}  // namespace

std::span<const OpDef> MicrosoftOps() { return kRows; }

}  // namespace whittle::ops
