// The operators of ONNX Runtime's own domain that --target onnxruntime writes.

#include <array>

#include "core/ops/shapes.h"

namespace whittle::ops {
namespace {

constexpr auto kRows = std::to_array<OpDef>({
    {.op = Op::kMsFastGelu,
     .domain = Domain::kMicrosoft,
     .name = "FastGelu",
     .inputs = {1, 2},
     .traits = Trait::kKeptIfDead,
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
    {.op = Op::kMsGelu,
     .domain = Domain::kMicrosoft,
     .name = "Gelu",
     .traits = Trait::kKeptIfDead,
     .infer = InferLikeInput},
    {.op = Op::kMsQuickGelu,
     .domain = Domain::kMicrosoft,
     .name = "QuickGelu",
     .attributes = {attr::Float("alpha", 1.702F)},
     .traits = Trait::kKeptIfDead,
     .infer = InferLikeInput},
});

}  // namespace

std::span<const OpDef> MicrosoftOps() { return kRows; }

}  // namespace whittle::ops
