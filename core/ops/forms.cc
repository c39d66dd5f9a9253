#include "core/ops/forms.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <ranges>

#include "core/ops/op_def.h"
#include "core/ops/operands.h"
#include "core/ops/views.h"
#include "core/tensor/numbers.h"

namespace whittle::ops {
namespace {

using Words = std::set<std::string>;

Number ElementAt(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() != DType::kBfloat16) return NumberAt(tensor, index);
  const auto bits = static_cast<uint32_t>(NumberAt({DType::kUint16, tensor.shape(), tensor.bytes()}, index));
  return std::bit_cast<float>(bits << 16U);
}

// Nothing is visited in a type of less than a byte, or in a float8: the tests try all their values alike.
Result<> VisitElements(const Tensor& tensor, const std::function<void(Number)>& visit) {
  constexpr int64_t kBlock = 1 << 14;
  if (!HoldsNumbers(tensor.dtype()) && tensor.dtype() != DType::kBfloat16) return {};
  for (int64_t first = 0; first < tensor.count(); first += kBlock) {
    const int64_t count = std::min(kBlock, tensor.count() - first);
    std::string bytes(PackedSize(tensor.dtype(), count), '\0');
    WHITTLE_TRY(tensor.bytes().ReadAt(PackedSize(tensor.dtype(), first), std::as_writable_bytes(std::span(bytes))));
    const Tensor block(tensor.dtype(), {count}, Bytes(std::move(bytes)));
    for (int64_t i = 0; i < count; ++i) visit(ElementAt(block, i));
  }
  return {};
}

struct Edges {
  bool is_empty = false;
  bool has_medium = false;
  bool has_large = false;
  bool has_nonfinite = false;
  bool has_negative = false;
  bool has_zero = false;
  // A whole last axis of false, or of numbers no higher than a float16's lowest.
  bool hides_row = false;
};

DType ElementTypeOf(const Type& type) { return type.is_tensor() ? type.dtype() : type.element().dtype(); }

Result<Edges> EdgesOf(const Value& operand) {
  // Its exponential no longer fits a float16.
  constexpr Number kMedium = 11;
  // Its square no longer fits a float16.
  constexpr Number kLarge = 256;
  constexpr Number kLowestFloat16 = -65504;
  const Tensor* tensor = operand.contents();
  const DType dtype = ElementTypeOf(operand.type());
  if (tensor == nullptr) {
    const bool is_wide = BitWidth(dtype) > 8;
    return Edges{.is_empty = MayBeEmpty(operand),
                 .has_medium = is_wide && IsFloatingPoint(dtype),
                 .has_large = is_wide,
                 .has_nonfinite = is_wide && IsFloatingPoint(dtype),
                 .has_negative = IsSignedInteger(dtype),
                 .has_zero = true,
                 .hides_row = true};
  }
  Edges edges{.is_empty = tensor->count() == 0};
  const int64_t width = tensor->shape().empty() ? 1 : tensor->shape().back();
  int64_t index = 0;
  int64_t hidden = 0;
  WHITTLE_TRY(VisitElements(*tensor, [&](Number x) {
    edges.has_medium |= IsFloatingPoint(dtype) && std::isfinite(x) && std::abs(x) > kMedium;
    edges.has_large |= std::isfinite(x) && std::abs(x) > kLarge;
    edges.has_nonfinite |= !std::isfinite(x);
    edges.has_negative |= x < 0;
    edges.has_zero |= x == 0;
    if (index++ % width == 0) hidden = 0;
    hidden += (dtype == DType::kBool ? x == 0 : x <= kLowestFloat16) ? 1 : 0;
    edges.hides_row |= hidden == width;
  }));
  return edges;
}

// As in "float,int64": each element type once, in the order of the operands and then the results.
std::string TypesOf(const Node& node) {
  if (!node.bodies().empty()) return "any";
  std::vector<const Value*> values = node.inputs();
  values.append_range(node.outputs());
  std::vector<std::string> names;
  for (const Value* value : values) {
    const std::string name = value == nullptr ? "" : NameOf(ElementTypeOf(value->type()));
    if (!name.empty() && !std::ranges::contains(names, name)) names.push_back(name);
  }
  return fmt::to_string(fmt::join(names, ","));
}

Result<> AddOperandWords(const Node& node, Words& words) {
  constexpr size_t kAttentionMask = 3;
  const std::string types = TypesOf(node);
  words.insert(types);
  const Value* first = node.input(0);
  if (first != nullptr && first->type().static_shape() == Ints()) words.insert("scalar");
  for (size_t slot = 0; slot < node.input_count(); ++slot) {
    const Value* operand = node.input(slot);
    if (operand == nullptr) continue;
    const Edges edges = WHITTLE_TRY(EdgesOf(*operand));
    const bool is_integer = IsInteger(operand->dtype());
    // Sizes and indices are large all the time, and no arithmetic is done on them.
    const bool is_data = !is_integer || (first != nullptr && operand->dtype() == first->dtype());
    if (edges.is_empty) words.insert(types + ":e");
    if (edges.has_medium) words.insert(types + ":m");
    if (edges.has_large && is_data) words.insert(types + ":l");
    if (edges.has_nonfinite) words.insert(types + ":n");
    if (slot > 0 && is_integer && edges.has_negative) words.insert("negative");
    if (slot > 0 && is_integer && edges.has_zero) words.insert("zero");
    if (slot == kAttentionMask && node.op_type() == "Attention" && edges.hides_row) words.insert("hidden-row");
  }
  return {};
}

std::string ClassOf(double number) { return number == 0 ? "0" : number == 1 ? "1" : number > 0 ? "+" : "-"; }

std::string WordFor(const Attribute& attribute) {
  constexpr auto kFreeText =
      std::to_array<std::string_view>({"default_string", "delimiter", "equation", "pattern", "value_string"});
  const std::string& name = attribute.name;
  if (const auto* number = std::get_if<int64_t>(&attribute.value))
    return name + "=" + (name.ends_with("mode") ? std::to_string(*number) : ClassOf(static_cast<double>(*number)));
  if (const auto* real = std::get_if<float>(&attribute.value)) return name + "=" + ClassOf(*real);
  const auto* text = std::get_if<std::string>(&attribute.value);
  return text == nullptr || std::ranges::contains(kFreeText, name) ? name : name + "=" + *text;
}

void AddSlotWords(const Node& node, Words& words) {
  const OpDef& def = DefOf(node.op());
  for (size_t slot = 0; slot < node.input_count(); ++slot) {
    if (node.input(slot) == nullptr) {
      words.insert(fmt::format("no{}", slot));
    } else if (slot > 0 && def.inputs.max != Arity::kAny) {
      words.insert(fmt::format("in{}", slot));
    }
  }
  for (size_t slot = 1; slot < node.outputs().size() && def.outputs.max != Arity::kAny; ++slot) {
    if (node.output(slot) != nullptr) words.insert(fmt::format("out{}", slot));
  }
}

// A Pad that reflects or wraps must then go round more than once.
bool MayPadPastAxis(const Node& pad) {
  const auto pads = ListOf(pad, "pads", 1).values;
  const auto shape = pad.input(0)->type().static_shape();
  if (!pads || !shape || shape->empty() || pads->empty()) return true;
  if (pads->size() != 2 * shape->size() || pad.input(3) != nullptr)
    return std::ranges::max(*pads) >= std::ranges::min(*shape);
  return std::ranges::any_of(std::views::iota(size_t{0}, pads->size()),
                             [&](size_t i) { return (*pads)[i] >= (*shape)[i % shape->size()]; });
}

// The new size is then rounded, and runtimes differ on whether the scale is rounded with it.
bool MayScaleByFraction(const Node& resize) {
  const Value* scales = resize.input(2);
  if (scales == nullptr) return false;
  const auto doubles = scales->contents() == nullptr ? std::nullopt : scales->contents()->AsDoubles();
  return !doubles || std::ranges::any_of(*doubles, [](double scale) { return scale != std::floor(scale); });
}

// A scale that is not 1, and leaves the size as it is: ONNX Runtime then skips the axis.
bool MayHaveIdleScale(const Node& resize) {
  const auto shape = resize.input(0)->type().static_shape();
  const auto scales = resize.input(2)->contents() == nullptr ? std::nullopt : resize.input(2)->contents()->AsDoubles();
  if (!shape || !scales) return true;
  const Ints axes = resize.attribute_or("axes", AllAxes(shape->size()));
  return std::ranges::any_of(std::views::zip(axes, *scales), [&](const auto& pair) {
    const auto [axis, scale] = pair;
    const int64_t position = axis < 0 ? axis + std::ssize(*shape) : axis;
    return position < 0 || position >= std::ssize(*shape) ||
           (scale > 1 && (scale - 1) * static_cast<double>((*shape)[position]) < 1);
  });
}

// The padding that "SAME" asks for is then negative.
bool MayStridePastKernel(const Node& convolution) {
  const Ints strides = Conv(convolution).strides(0);
  if (strides.empty() || !Conv(convolution).auto_pad().starts_with("SAME")) return false;
  const auto weight = convolution.input(1) == nullptr ? std::nullopt : convolution.input(1)->type().static_shape();
  return !weight || std::ranges::any_of(std::views::zip(strides, *weight | std::views::drop(2)),
                                        [](const auto& pair) { return std::get<0>(pair) > std::get<1>(pair); });
}

}  // namespace

Result<Form> FormOf(const Node& node, const Schemas& schemas) {
  const Operation& operation = node.operation();
  Form form{.op_type = operation.domain.empty() ? operation.op_type : operation.domain + "." + operation.op_type};
  form.words.insert(fmt::format("v{}", schemas.SinceVersion(operation.domain, operation.op_type, operation.opset)));
  form.words.insert_range(std::views::transform(operation.attributes, WordFor));
  AddSlotWords(node, form.words);
  WHITTLE_TRY(AddOperandWords(node, form.words));
  if (node.op() == Op::kPad && MayPadPastAxis(node)) form.words.insert("past-axis");
  if (node.op_type() == "Resize" && MayScaleByFraction(node))
    form.words.insert(MayHaveIdleScale(node) ? "idle-scale" : "fraction");
  if (node.op() == Op::kConvTranspose && MayStridePastKernel(node)) form.words.insert("past-kernel");
  return form;
}

}  // namespace whittle::ops
