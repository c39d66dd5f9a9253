// The table of operators. Facts about one operator live here; identities between operators live in rules.
#pragma once

#include <cstdint>
#include <expected>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/ir/graph.h"
#include "core/ops/attributes.h"
#include "core/ops/plan_builder.h"

namespace whittle::ops {

// The newest opset whose operators the table describes. Nodes of a later one are opaque.
inline constexpr int64_t kNewestOpset = 27;

inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";
inline constexpr std::string_view kShaderDomain = "whittle.shader";

// The types of a node's outputs, or why the node fails in every run. Missing types are unknown.
using Inferred = std::expected<std::vector<Type>, std::string>;

struct Arity {
  static constexpr size_t kAny = std::numeric_limits<size_t>::max();
  size_t min = 0;
  size_t max = 0;
};

// How an operator treats the axes of its operands, and so which changes of layout can pass through it.
enum class Axes : uint8_t {
  kFixed,      // None can.
  kPointwise,  // It works on each element of its first input.
  kBroadcast,  // It works on matching elements of all its inputs.
  kChannels,   // It needs the batch and the channels in front.
  kTrailing,   // It works on the axes from `axis` on.
  kArgExtreme,
  kConcat,
  kGather,
  kMatMul,
  kPad,
  kQuantize,
  kReduce,
  kSlice,
  kSoftmax,
  kSplit,
  kTile,
};

// The last is for what ONNX Runtime adds to the default domain.
enum class Domain : uint8_t { kOnnx, kMachineLearning, kMicrosoft, kOnnxRuntime };

// As a model spells it. Empty for the default domain.
std::string_view DomainName(Domain domain);

// Facts that hold for many operators, and that passes ask about.
enum class Trait : uint32_t {
  kNone = 0,
  kCommutative = 1U << 0U,
  // Each element of its results is one of its first input.
  kMovesData = 1U << 1U,
  // Its result is all of its first input, once, in another shape or order of axes.
  kChangesLayout = 1U << 2U,
  // It draws random numbers, at least in training mode.
  kRandom = 1U << 3U,
  // It compares, ranks or rounds, so a change in an operand's last bit can change its result by any amount.
  kOrdersValues = 1U << 4U,
  // Runtimes differ in the last bits of its results.
  kInexact = 1U << 5U,
  // It is one half of a QDQ pair.
  kQuantizes = 1U << 6U,
  kRecurrent = 1U << 7U,
  // Each element of one operand may meet each element of another.
  kQuadratic = 1U << 8U,
  // The shape of its result depends on the contents of an operand.
  kShapedByOperands = 1U << 9U,
  // The shapes that ONNX's schema infers for it have been compared with ONNX Runtime's. Other schemas give shapes that
  // runtimes do not (STFT, Einsum, Upsample) or crash on odd operands, so they are asked for element types only.
  kSchemaInfersShapes = 1U << 10U,
  // Its row has a name and traits and no more, so its nodes stay opaque.
  kTraitsOnly = 1U << 11U,
  // A matrix product or a convolution, or a layer made of them. These hold a model's weights and take its time.
  kProduct = 1U << 12U,
  // Its results stay small, however large its first input is.
  kSquashes = 1U << 13U,
  // Its results grow with the length of the axes that it runs along.
  kAccumulates = 1U << 14U,
  // It has no schema in ONNX. Its floating-point operands and results have one type, which may be float16.
  kTakesFloat16 = 1U << 15U,
  // Its floats after the first operand say how it works. Schemas let them have 16 bits, and runtimes do not.
  kHasFloatSettings = 1U << 16U,
  // Its floats after the first operand are places in that operand.
  kTakesCoordinates = 1U << 17U,
  kSumsSquares = 1U << 18U,
  kAveragesWindows = 1U << 19U,
  // It centres or scales its first operand. Its third is a bias.
  kNormalizes = 1U << 20U,
  // Each element of its result is one of some operand, or a zero.
  kSelects = 1U << 21U,
};

constexpr Trait operator|(Trait a, Trait b) {
  return static_cast<Trait>(std::to_underlying(a) | std::to_underlying(b));
}

// For the row of an operator that no code refers to, and that so needs no place in Op. The table gives it a number.
inline constexpr Op kUnnamed = Op::kOpaque;

using Equalities = std::vector<std::pair<Dim, Dim>>;

struct OpDef {
  Op op = kUnnamed;
  Domain domain = Domain::kOnnx;
  std::string_view name;
  int64_t first_opset = 1;  // Older versions mean something else, and are opaque.
  Arity inputs = {1, 1};    // The first `min` may not be left out, nor may any of a variadic list.
  Arity outputs = {1, 1};
  AttributeDefs attributes;  // A node with any other, or with one of the wrong kind, is opaque.
  Trait traits = Trait::kNone;

  // Without this, ONNX's schema is asked.
  Inferred (*infer)(const Node& node) = nullptr;
  // The types of the inputs of the node's one body.
  std::vector<Type> (*infer_body_inputs)(const Node& node) = nullptr;
  // Called only after `infer` gave static shapes, to the inputs too. The results are converted and
  // reshaped to those types. Operators that draw random numbers never have one.
  std::vector<Array> (*evaluate)(const Node& node, PlanBuilder& builder) = nullptr;
  // Sizes that must be equal for the node to succeed. Called only after `infer` found no fault.
  Equalities (*equalities)(const Node& node) = nullptr;
  Axes axes = Axes::kFixed;
};

// For kOpaque and kReturn, a row with nothing in it.
const OpDef& DefOf(Op op);

// Every Op is below this.
size_t OpCount();

// Whether the table describes this version of the operator.
bool IsInTable(const Operation& operation);

// The operator of a node, or kOpaque if the table does not describe its form.
Op Classify(const Node& node);

// Given several traits, these two ask for any of them.
// False for kOpaque. Ask this for a trait that allows a rewrite.
bool HasTrait(Op op, Trait trait);
// By the operator's name, so it holds for opaque forms too. Ask this for a trait that forbids one.
bool NameHasTrait(const Node& node, Trait trait);

inline bool MovesData(const Node& node) { return HasTrait(node.op(), Trait::kMovesData); }
inline bool IsProduct(const Node& node) { return NameHasTrait(node, Trait::kProduct); }

// The rows, one file for each family.
std::span<const OpDef> AttentionOps();
std::span<const OpDef> ControlOps();
std::span<const OpDef> ElementwiseOps();
std::span<const OpDef> GeneratorOps();
std::span<const OpDef> MatrixOps();
std::span<const OpDef> MicrosoftOps();
std::span<const OpDef> MicrosoftTransformerOps();
std::span<const OpDef> MovementOps();
std::span<const OpDef> NetworkOps();
std::span<const OpDef> OpaqueOps();
std::span<const OpDef> ReductionOps();
std::span<const OpDef> ReshapeOps();

}  // namespace whittle::ops
