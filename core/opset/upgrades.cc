#include "core/opset/upgrades.h"

#include <algorithm>
#include <array>
#include <limits>
#include <ranges>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/ops/op_def.h"
#include "core/ops/operands.h"

namespace whittle {
namespace {

using Done = std::expected<void, std::string_view>;

std::unexpected<std::string_view> Refuse(std::string_view reason) { return std::unexpected(reason); }

Tensor ListOf(const Ints& values) { return Tensor::OfInts(DType::kInt64, {std::ssize(values)}, values); }

// A node that is being changed.
struct Edit {
  template <class T>
  std::optional<T> Take(std::string_view name) {
    const T* value = node.attribute<T>(name);
    is_unreadable |= value == nullptr && node.FindAttribute(name) != nullptr;
    std::erase_if(operation.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
    return value == nullptr ? std::nullopt : std::optional(*value);
  }

  void Set(const std::string& name, Attribute::Content value) {
    operation.attributes.push_back({name, std::move(value)});
  }

  const Value* Add(const std::string& op_type, const std::vector<const Value*>& operands,
                   std::vector<Attribute> attributes) {
    const std::string name = (node.output(0) == nullptr ? "value" : node.output(0)->name()) + "_" + op_type;
    return &model.InsertNew({.op_type = op_type, .opset = final_opset, .attributes = std::move(attributes)}, operands,
                            name, node);
  }

  // A function has no initializers.
  const Value* Store(const Tensor& tensor) {
    if (node.graph()->is_sealed()) return Add("Constant", {}, {{"value", tensor}});
    const Value& constant =
        model.NewConstant((node.output(0) == nullptr ? "value" : node.output(0)->name()) + "_const", tensor);
    model.Insert(constant, *node.graph());
    return &constant;
  }

  void SetInput(size_t slot, const Tensor& tensor) {
    inputs.resize(std::max(inputs.size(), slot + 1));
    inputs[slot] = Store(tensor);
  }

  void MoveList(std::string_view name, size_t slot) {
    if (const auto values = Take<Ints>(name)) SetInput(slot, ListOf(*values));
  }

  // A float attribute that becomes a scalar of the data's type.
  Done MoveFloat(std::string_view name, size_t slot, std::optional<float> fallback = std::nullopt) {
    const auto value = Take<float>(name).or_else([&] { return fallback; });
    const DType dtype = node.input(0) == nullptr ? DType::kUndefined : node.input(0)->dtype();
    if (!value) return {};
    if (dtype == DType::kFloat || dtype == DType::kFloat16 || dtype == DType::kDouble) {
      SetInput(slot, Tensor::Filled(dtype, {}, *value));
      return {};
    }
    if (!ops::IsInTable({.op_type = "CastLike", .opset = final_opset}))
      return Refuse("the type of its input is not known");
    SetInput(slot, Tensor::Filled(DType::kFloat, {}, *value));
    inputs[slot] = Add("CastLike", {inputs[slot], node.input(0)}, {});
    return {};
  }

  Model& model;
  const Node& node;
  int64_t final_opset;
  Operation operation = node.operation();
  std::vector<const Value*> inputs = node.inputs();
  bool is_unreadable = false;  // An attribute that the step needs is of another kind, or comes from a call.
};

Done Nothing(Edit& /*edit*/) { return {}; }
Done NoUpgrade(Edit& /*edit*/) { return Refuse("its operator means something else there"); }

Done DropBroadcast(Edit& edit) {
  edit.Take<int64_t>("broadcast");
  const auto axis = edit.Take<int64_t>("axis");
  const Shape* a = edit.node.input(0) == nullptr ? nullptr : edit.node.input(0)->shape();
  const Shape* b = edit.node.input(1) == nullptr ? nullptr : edit.node.input(1)->shape();
  const bool is_trailing = !axis || (a != nullptr && b != nullptr && std::ssize(*a) - std::ssize(*b) == *axis);
  return is_trailing ? Done() : Refuse("it broadcasts from an axis of its own choice");
}

Done DropTestFlag(Edit& edit) {
  return edit.Take<int64_t>("is_test").value_or(0) != 0 ? Done() : Refuse("it is in training mode");
}
Done DropSpatial(Edit& edit) {
  return edit.Take<int64_t>("spatial").value_or(1) == 1 ? Done() : Refuse("it is not spatial");
}
Done NeedOneOutput(Edit& edit) { return edit.node.outputs().size() == 1 ? Done() : Refuse("it is in training mode"); }

Done NeedUnreadMask(Edit& edit) {
  const Value* mask = edit.node.output(1);
  if (mask != nullptr && mask->is_needed()) return Refuse("its mask means something else there");
  if (mask != nullptr) edit.model.Declare(*mask, {});
  return {};
}

Done MoveRatio(Edit& edit) {
  if (const auto ratio = edit.Take<float>("ratio")) edit.SetInput(1, Tensor::Filled(DType::kFloat, {}, *ratio));
  return NeedUnreadMask(edit);
}

Done MoveShape(Edit& edit) { return edit.MoveList("shape", 1), Done(); }
Done MoveAxes(Edit& edit) { return edit.MoveList("axes", 1), Done(); }
Done MoveSplit(Edit& edit) { return edit.MoveList("split", 1), Done(); }

Done MoveCuts(Edit& edit) {
  edit.MoveList("starts", 1);
  edit.MoveList("ends", 2);
  edit.MoveList("axes", 3);
  return {};
}

Done MoveCount(Edit& edit) {
  if (const auto k = edit.Take<int64_t>("k")) edit.SetInput(1, ListOf({*k}));
  return {};
}

// A missing bound was the last float, and is now the last number of the data's own type.
Done MoveBounds(Edit& edit) {
  const bool is_float = edit.node.input(0) != nullptr && edit.node.input(0)->dtype() == DType::kFloat;
  const auto max = is_float ? std::nullopt : std::optional(std::numeric_limits<float>::max());
  WHITTLE_TRY(edit.MoveFloat("min", 1, max.transform(std::negate())));
  return edit.MoveFloat("max", 2, max);
}

Done MovePads(Edit& edit) {
  edit.MoveList("pads", 1);
  return edit.MoveFloat("value", 2);
}

Done MoveScales(Edit& edit) {
  if (const auto scales = edit.Take<std::vector<float>>("scales"))
    edit.SetInput(1, Tensor::OfFloats({std::ssize(*scales)}, *scales));
  return {};
}

Done MoveTransformAxis(Edit& edit) {
  const int64_t axis = edit.Take<int64_t>("axis").value_or(1);
  edit.SetInput(2, Tensor::OfInts(DType::kInt64, {}, {&axis, 1}));
  return {};
}

Done CountOutputs(Edit& edit) {
  if (edit.node.input(1) != nullptr) return {};
  edit.inputs.resize(1);
  edit.Set("num_outputs", std::ssize(edit.node.outputs()));
  return {};
}

// The old Resize rounds to the nearest pixel downwards when it enlarges, and upwards when it shrinks.
Done DecomposeResize(Edit& edit) {
  if (edit.inputs.size() != 2 || edit.inputs[1] == nullptr) return Refuse("it has no scales");
  const std::string mode = edit.Take<std::string>("mode").value_or("nearest");
  if (mode == "nearest") {
    const Tensor* tensor = edit.inputs[1]->contents();
    const auto scales = tensor == nullptr ? std::nullopt : tensor->AsDoubles();
    const bool enlarges =
        edit.node.op_type() == "Upsample" || (scales && std::ranges::all_of(*scales, [](double x) { return x >= 1; }));
    if (!enlarges) return Refuse("it may shrink an axis, and would then pick other pixels");
    edit.Set("nearest_mode", "floor");
  }
  edit.operation.op_type = "Resize";
  edit.Set("mode", mode == "bilinear" ? "linear" : mode);
  edit.Set("coordinate_transformation_mode", "asymmetric");
  edit.inputs.insert(edit.inputs.begin() + 1, nullptr);
  if (edit.final_opset < 13) edit.SetInput(1, Tensor::OfFloats({0}, {}));
  return {};
}

// It takes both steps at once, while it is still known to enlarge.
Done ReplaceUpsample(Edit& edit) {
  if (edit.final_opset > 10) return DecomposeResize(edit);
  edit.operation.op_type = "Resize";
  return {};
}

Done ReplaceOldResize(Edit& edit) { return edit.inputs.size() > 2 ? Done() : DecomposeResize(edit); }

Done DropEmptyOperands(Edit& edit) {
  const Attribute* mode = edit.node.FindAttribute("coordinate_transformation_mode");
  if (mode != nullptr &&
      edit.node.attribute_or<std::string>(mode->name, "tf_half_pixel_for_nn") == "tf_half_pixel_for_nn")
    return Refuse("its coordinate_transformation_mode is gone there");
  if (edit.node.input(3) != nullptr) edit.inputs[ops::KnownLength(edit.node.input(3)) == 0U ? 3 : 2] = nullptr;
  return {};
}

Done ReplaceScatter(Edit& edit) { return edit.operation.op_type = "ScatterElements", Done(); }
Done KeepPixelCorners(Edit& edit) { return edit.Set("coordinate_transformation_mode", "output_half_pixel"), Done(); }

Done RenameSampling(Edit& edit) {
  if (const auto mode = edit.Take<std::string>("mode"))
    edit.Set("mode", mode->starts_with("bi") ? mode->substr(2) : *mode);
  return {};
}

Done NeedWholeWindows(Edit& edit) {
  const bool differs = edit.node.attribute_or<int64_t>("ceil_mode", 0) != 0 &&
                       edit.node.attribute_or<int64_t>("count_include_pad", 0) != 0;
  return differs ? Refuse("runtimes count a window that hangs over the end in another way there") : Done();
}

Done NeedFloats(Edit& edit) {
  return edit.node.input(0) != nullptr && IsInteger(edit.node.input(0)->dtype()) ? Refuse("it takes no integers there")
                                                                                 : Done();
}

// The old Softmax works on all the axes from `axis` on, as one.
Done DecomposeFlattening(Edit& edit) {
  const Value* x = edit.node.input(0);
  const int64_t axis = edit.Take<int64_t>("axis").value_or(1);
  if (x == nullptr) return Refuse("it has no input");
  const Shape* shape = x->shape();
  if (axis == -1 || (shape != nullptr && axis + 1 == std::ssize(*shape))) return edit.Set("axis", int64_t{-1}), Done();
  const bool has_allow_zero = edit.final_opset >= 14;
  if (!has_allow_zero && ops::MayBeEmpty(*x))
    return Refuse("it needs a Reshape that is safe for empty inputs, which opset 14 has");
  const Value* rows = edit.Add("Flatten", {x}, {{"axis", axis}});
  edit.inputs = {edit.Add(edit.node.op_type(), {rows}, {{"axis", int64_t{-1}}}), edit.Add("Shape", {x}, {})};
  edit.operation.op_type = "Reshape";
  if (has_allow_zero) edit.Set("allowzero", int64_t{1});
  return {};
}

// A float of a retired operator's, in the type of its data.
std::expected<const Value*, std::string_view> FloatOperand(Edit& edit, const Ints& shape,
                                                           const std::vector<float>& values) {
  if (edit.node.input(0) == nullptr || edit.node.input(0)->dtype() != DType::kFloat)
    return Refuse("it was retired, and its input is not known to be float");
  return edit.Store(Tensor::OfFloats(shape, values));
}

// These have no defaults that runtimes agree on.
std::expected<const Value*, std::string_view> TakeFactor(Edit& edit, std::string_view name) {
  const auto value = edit.Take<float>(name);
  if (!value) return Refuse("it was retired, and lacks an attribute");
  return FloatOperand(edit, {}, {*value});
}

Done Become(Edit& edit, const std::string& op_type, std::vector<const Value*> inputs) {
  edit.operation.op_type = op_type;
  edit.inputs = std::move(inputs);
  return edit.operation.attributes.empty() ? Done() : Refuse("it was retired, and has an unknown attribute");
}

// x * alpha + beta
Done ReplaceAffine(Edit& edit) {
  const Value* alpha = WHITTLE_TRY(TakeFactor(edit, "alpha"));
  const Value* beta = WHITTLE_TRY(TakeFactor(edit, "beta"));
  return Become(edit, "Add", {edit.Add("Mul", {edit.node.input(0), alpha}, {}), beta});
}

// x * scale + bias, with a bias for each channel of an image
Done ReplaceImageScaler(Edit& edit) {
  const Value* scale = WHITTLE_TRY(TakeFactor(edit, "scale"));
  const std::vector<float> bias = edit.Take<std::vector<float>>("bias").value_or(std::vector<float>());
  if (bias.empty()) return Become(edit, "Mul", {edit.node.input(0), scale});
  const Value* shift = WHITTLE_TRY(FloatOperand(edit, {std::ssize(bias), 1, 1}, bias));
  return Become(edit, "Add", {edit.Add("Mul", {edit.node.input(0), scale}, {}), shift});
}

// alpha * Tanh(beta * x), or the same with Softplus
Done ReplaceScaledActivation(Edit& edit) {
  const Value* alpha = WHITTLE_TRY(TakeFactor(edit, "alpha"));
  const Value* beta = WHITTLE_TRY(TakeFactor(edit, "beta"));
  const Value* scaled = edit.Add("Mul", {edit.node.input(0), beta}, {});
  return Become(edit, "Mul",
                {edit.Add(edit.node.op_type() == "ScaledTanh" ? "Tanh" : "Softplus", {scaled}, {}), alpha});
}

Done ReplaceDynamicSlice(Edit& edit) { return Become(edit, "Slice", edit.inputs); }
Done Retired(Edit& /*edit*/) { return Refuse("its operator was retired there"); }

struct Step {
  int64_t version;
  std::string_view op_types;  // With spaces between.
  Done (*apply)(Edit& edit);
};

// From opset 8 on, a change that is not listed only adds types, or attributes and inputs whose defaults keep the
// meaning.
constexpr int64_t kFirstFullyListed = 8;
constexpr auto kSteps = std::to_array<Step>({
    {5, "Reshape", MoveShape},
    {6,
     "Abs Add BatchNormalization Ceil Clip Div Dropout Elu Exp Floor Gemm HardSigmoid InstanceNormalization LeakyRelu "
     "Log "
     "Max Mean Min Mul Neg Reciprocal Relu Sigmoid Sqrt Sub Sum Tanh",
     Nothing},
    {7, "Add And Div Equal Gemm Greater Less Mul Or Pow Sub Xor", DropBroadcast},
    {7, "AveragePool", Nothing},
    {7, "BatchNormalization Dropout", DropTestFlag},
    {9, "BatchNormalization", DropSpatial},
    {9, "Scan", NoUpgrade},
    {9, "Upsample", MoveScales},
    {10, "ATen ConstantFill Crop GRUUnit GivenTensorFill Scale", Retired},
    {10, "Affine", ReplaceAffine},
    {10, "Dropout", NeedUnreadMask},
    {10, "DynamicSlice", ReplaceDynamicSlice},
    {10, "ImageScaler", ReplaceImageScaler},
    {10, "ParametricSoftplus ScaledTanh", ReplaceScaledActivation},
    {10, "Slice", MoveCuts},
    {10, "ThresholdedRelu", Nothing},
    {10, "TopK", MoveCount},
    {10, "Upsample", ReplaceUpsample},
    {11, "Clip", MoveBounds},
    // Opset 9 says that a negative index sets no place. ONNX Runtime and ONNX's reference evaluator count it from the
    // back there too.
    {11, "OneHot", Nothing},
    {11, "Pad", MovePads},
    {11, "Resize", ReplaceOldResize},
    {11, "Scatter", ReplaceScatter},
    {12, "Dropout", MoveRatio},
    {13, "Erf", NeedFloats},
    {13, "Hardmax LogSoftmax Softmax", DecomposeFlattening},
    {13, "ReduceSum Squeeze Unsqueeze", MoveAxes},
    {13, "Resize", DropEmptyOperands},
    {13, "Split", MoveSplit},
    {14, "BatchNormalization", NeedOneOutput},
    {16, "RoiAlign", KeepPixelCorners},
    {18, "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare",
     MoveAxes},
    {18, "Split", CountOutputs},
    {19, "AveragePool", NeedWholeWindows},
    {20, "DFT", MoveTransformAxis},
    {20, "GridSample", RenameSampling},
    {21, "GroupNormalization", NoUpgrade},
});

const Step* FindStep(std::string_view op_type, int64_t version) {
  return std::ranges::find_if(
      kSteps, [&](const Step& each) { return each.version == version && HasWord(each.op_types, op_type); });
}

}  // namespace

bool IsExperimental(std::string_view op_type, int64_t opset) {
  return opset < kExperimentsEnd && FindStep(op_type, kExperimentsEnd) != kSteps.end();
}

Done StepTo(Model& model, const Node& node, int64_t version, int64_t final_opset) {
  const Step* step = FindStep(node.op_type(), version);
  if (step == kSteps.end() && version >= kFirstFullyListed) return {};
  Edit edit{model, node, final_opset};
  edit.Take<Ints>("consumed_inputs");
  WHITTLE_TRY(step == kSteps.end() ? NoUpgrade(edit) : step->apply(edit));
  if (edit.is_unreadable)
    return Refuse("an attribute that must change comes from the function's caller, or is malformed");
  model.ReplaceOperation(node, std::move(edit.operation), edit.inputs);
  return {};
}

}  // namespace whittle
