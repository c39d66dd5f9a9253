// Folds seeded random uses of every evaluator, on both devices, and compares with ONNX Runtime's answers.

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>
#include <set>

#include "core/ops/op_def.h"
#include "tests/support/models.h"
#include "tests/support/runtime.h"

namespace whittle::test {
namespace {

constexpr int kTrialsPerOperator = 40;

// Writes a model in which one node reads constants.
class Writer {
 public:
  explicit Writer(unsigned seed) : random_(seed) {}

  int64_t Between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }

  template <class T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }

  Ints AnyShape(int64_t min_rank = 0) {
    Ints shape(Between(min_rank, 3));
    for (int64_t& size : shape) size = Between(0, 15) == 0 ? 0 : Between(1, 4);
    return shape;
  }

  Ints BroadcastingTo(Ints shape) {
    shape.erase(shape.begin(), shape.begin() + Between(0, std::ssize(shape)));
    for (int64_t& size : shape) size = OneOf<int64_t>({1, size, size});
    return shape;
  }

  // Some of the axes of a rank, in any order and either spelling.
  Ints SomeAxes(size_t rank, int64_t min) {
    Ints axes = Permutation(rank);
    axes.resize(Between(min, std::ssize(axes)));
    for (int64_t& axis : axes) axis -= OneOf<int64_t>({0, static_cast<int64_t>(rank)});
    return axes;
  }

  Ints Permutation(size_t rank) {
    Ints axes(rank);
    std::ranges::iota(axes, 0);
    std::ranges::shuffle(axes, random_);
    return axes;
  }

  DType AnyType() {
    using enum DType;
    return OneOf(
        {kFloat, kFloat, kFloat, kDouble, kFloat16, kInt64, kInt64, kInt32, kInt8, kUint8, kUint32, kUint64, kBool});
  }

  std::string List(const Ints& values, const Ints& shape) {
    return Literal(DType::kInt64, shape, fmt::to_string(fmt::join(values, ",")));
  }
  std::string List(const Ints& values) { return List(values, {std::ssize(values)}); }

  // With `is_wild`, reals include infinities and NaN.
  std::string Data(DType dtype, const Ints& shape, bool is_wild = false) {
    std::vector<std::string> values(CountElements(shape).value_or(0));
    for (std::string& value : values) value = Element(dtype, is_wild);
    return Literal(dtype, shape, fmt::to_string(fmt::join(values, ",")));
  }

  // The outputs have no declared type, which ONNX Runtime allows.
  std::string Model(std::string_view op, const std::vector<std::string>& inputs, const std::string& attributes = "",
                    const std::string& outputs = "y") const {
    return fmt::format("g () => ({3}) <{0}> {{ {3} = {1} {2} ({4}) }}", fmt::join(constants_, ", "), op,
                       attributes.empty() ? "" : "<" + attributes + ">", outputs, fmt::join(inputs, ", "));
  }

 private:
  std::string Element(DType dtype, bool is_wild) {
    if (dtype == DType::kBool) return fmt::to_string(Between(0, 1));
    if (IsInteger(dtype)) return fmt::to_string(Between(IsSignedInteger(dtype) ? -6 : 0, 7));
    const float value = is_wild && Between(0, 5) == 0
                            ? OneOf({-0.0F, INFINITY, -INFINITY, NAN})
                            : static_cast<float>(Between(-40, 40)) / OneOf({2.0F, 7.0F, 41.0F});
    if (dtype == DType::kFloat16) return fmt::to_string(std::bit_cast<uint16_t>(static_cast<_Float16>(value)));
    return fmt::format("{:.9f}", value);
  }

  std::string Literal(DType dtype, const Ints& shape, const std::string& values) {
    std::string name = fmt::format("c{}", constants_.size());
    constants_.push_back(
        fmt::format("{}{} {} = {{{}}}", NameOf(dtype), shape.empty() ? "" : fmt::to_string(shape), name, values));
    return name;
  }

  std::mt19937 random_;
  std::vector<std::string> constants_;
};

using Recipe = std::function<std::string(Writer&, std::string_view op)>;

std::string Elementwise(Writer& w, std::string_view op, int64_t arity, const std::string& attributes = "") {
  const DType dtype = op == "And" || op == "Or" || op == "Xor" || op == "Not" ? DType::kBool : w.AnyType();
  const Ints shape = w.AnyShape();
  std::vector<std::string> inputs(arity);
  for (std::string& input : inputs) input = w.Data(dtype, w.BroadcastingTo(shape), true);
  return w.Model(op, inputs, attributes);
}

std::string Reduction(Writer& w, std::string_view op) {
  const Ints shape = w.AnyShape(1);
  return w.Model(op, {w.Data(w.AnyType(), shape), w.List(w.SomeAxes(shape.size(), 0))},
                 fmt::format("keepdims = {}, noop_with_empty_axes = {}", w.Between(0, 1), w.Between(0, 1)));
}

std::string Slice(Writer& w, std::string_view op) {
  const Ints shape = w.AnyShape(1);
  const Ints axes = w.SomeAxes(shape.size(), 1);
  const auto each = [&](std::initializer_list<int64_t> choices) {
    Ints values(axes.size());
    for (int64_t& value : values) value = w.OneOf(choices);
    return w.List(values);
  };
  const std::initializer_list<int64_t> bounds = {0, 1, 2, -1, -2, 9, -9, INT64_MAX, -INT64_MAX};
  return w.Model(op, {w.Data(w.AnyType(), shape), each(bounds), each(bounds), w.List(axes), each({1, 1, 2, -1, -3})});
}

std::string Concat(Writer& w, std::string_view op) {
  Ints shape = w.AnyShape(1);
  const int64_t axis = w.Between(0, std::ssize(shape) - 1);
  const DType dtype = w.AnyType();
  std::vector<std::string> parts(w.Between(1, 3));
  for (std::string& part : parts) {
    shape[axis] = w.Between(0, 3);
    part = w.Data(dtype, shape);
  }
  return w.Model(op, parts, fmt::format("axis = {}", axis - w.OneOf<int64_t>({0, std::ssize(shape)})));
}

std::string MatMul(Writer& w, std::string_view op) {
  const Ints batch = {w.Between(1, 2), w.Between(1, 3)};
  const int64_t k = w.Between(1, 4);
  const auto operand = [&](const Ints& matrix) {
    Ints shape = w.BroadcastingTo(batch);
    shape.append_range(matrix);
    return w.Between(0, 4) == 0 ? Ints{k} : shape;
  };
  const DType dtype = w.AnyType();
  return w.Model(op, {w.Data(dtype, operand({w.Between(1, 3), k})), w.Data(dtype, operand({k, w.Between(1, 3)}))});
}

std::string Gemm(Writer& w, std::string_view op) {
  const bool turns_a = w.Between(0, 1) == 1;
  const bool turns_b = w.Between(0, 1) == 1;
  return w.Model(
      op,
      {w.Data(DType::kFloat, turns_a ? Ints{3, 2} : Ints{2, 3}),
       w.Data(DType::kFloat, turns_b ? Ints{4, 3} : Ints{3, 4}), w.Data(DType::kFloat, w.BroadcastingTo({2, 4}))},
      fmt::format("transA = {:d}, transB = {:d}, alpha = {}, beta = {}", turns_a, turns_b, w.OneOf({"1.0", "-0.5"}),
                  w.OneOf({"1.0", "0.0", "2.5"})));
}

std::map<std::string_view, Recipe> MovementRecipes() {
  return {
      {"Concat", Concat},
      {"Slice", Slice},
      {"ScatterND",
       [](Writer& w, auto op) {
         const DType dtype = w.AnyType();
         const std::string data = w.Data(dtype, {3, 2, 2});
         return w.Between(0, 1) == 0
                    ? w.Model(op, {data, w.List({w.Between(0, 1), -1}, {2, 1}), w.Data(dtype, {2, 2, 2})})
                    : w.Model(op, {data, w.List({0, w.Between(-2, 1), 2, 0}, {1, 2, 2}), w.Data(dtype, {1, 2, 2})});
       }},
      {"ConstantOfShape",
       [](Writer& w, auto op) { return w.Model(op, {w.List(w.AnyShape())}, w.OneOf({"", "value = int32[1] {7}"})); }},
      {"Expand",
       [](Writer& w, auto op) {
         const Ints shape = w.AnyShape();
         return w.Model(op, {w.Data(w.AnyType(), w.BroadcastingTo(shape)), w.List(w.BroadcastingTo(shape))});
       }},
      {"Flatten",
       [](Writer& w, auto op) {
         return w.Model(op, {w.Data(w.AnyType(), w.AnyShape(2))}, fmt::format("axis = {}", w.Between(-2, 2)));
       }},
      {"Gather",
       [](Writer& w, auto op) {
         const std::string indices =
             w.Between(0, 1) == 0 ? w.List({w.Between(-2, 1)}, {}) : w.List({0, -1, 1, 0}, {2, 2});
         return w.Model(op, {w.Data(w.AnyType(), w.AnyShape(2)), indices}, fmt::format("axis = {}", w.Between(-2, 1)));
       }},
      {"Range",
       [](Writer& w, auto op) {
         const DType dtype = w.AnyType();
         return w.Model(op, {w.Data(dtype, {}), w.Data(dtype, {}), w.Data(dtype, {})});
       }},
      {"Reshape",
       [](Writer& w, auto op) {
         return w.Model(op, {w.Data(w.AnyType(), w.AnyShape(2)),
                             w.List(w.OneOf<Ints>({{-1}, {0, -1}, {0, 1, -1}, {-1, 0}, {2, -1}}))});
       }},
      {"Split",
       [](Writer& w, auto op) {
         const std::string x = w.Data(w.AnyType(), {2, 5, 3});
         return w.Between(0, 1) == 0
                    ? w.Model(op, {x}, fmt::format("axis = {}, num_outputs = 2", w.Between(-3, 2)), "y, z")
                    : w.Model(op, {x, w.List({1, 0, 4})}, "axis = 1", "y, z, u");
       }},
      {"Squeeze",
       [](Writer& w, auto op) {
         const std::string x = w.Data(w.AnyType(), {1, w.Between(1, 2), 1});
         return w.Between(0, 3) == 0 ? w.Model(op, {x}) : w.Model(op, {x, w.List(w.SomeAxes(3, 1))});
       }},
      {"Tile",
       [](Writer& w, auto op) {
         return w.Model(
             op, {w.Data(w.AnyType(), {w.Between(1, 3), w.Between(1, 3)}), w.List({w.Between(0, 3), w.Between(1, 3)})});
       }},
      {"Transpose",
       [](Writer& w, auto op) {
         const Ints shape = w.AnyShape(1);
         return w.Model(op, {w.Data(w.AnyType(), shape)},
                        w.Between(0, 3) == 0 ? "" : fmt::format("perm = {}", w.Permutation(shape.size())));
       }},
      {"Unsqueeze",
       [](Writer& w, auto op) { return w.Model(op, {w.Data(w.AnyType(), w.AnyShape(2)), w.List(w.SomeAxes(3, 1))}); }},
  };
}

std::map<std::string_view, Recipe> ArithmeticRecipes() {
  return {
      {"Gemm", Gemm},
      {"MatMul", MatMul},
      {"BitShift",
       [](Writer& w, auto op) {
         return Elementwise(w, op, 2, w.OneOf({R"(direction = "LEFT")", R"(direction = "RIGHT")"}));
       }},
      {"Cast",
       [](Writer& w, auto op) { return Elementwise(w, op, 1, fmt::format("to = {}", static_cast<int>(w.AnyType()))); }},
      {"CastLike",
       [](Writer& w, auto op) { return w.Model(op, {w.Data(w.AnyType(), w.AnyShape()), w.Data(w.AnyType(), {1})}); }},
      {"Clip",
       [](Writer& w, auto op) {
         const DType dtype = w.AnyType();
         const auto bound = [&] { return w.Between(0, 2) == 0 ? R"("")" : w.Data(dtype, {}); };
         return w.Model(op, {w.Data(dtype, w.AnyShape(), true), bound(), bound()});
       }},
      {"IsInf",
       [](Writer& w, auto op) {
         return Elementwise(
             w, op, 1, fmt::format("detect_negative = {}, detect_positive = {}", w.Between(0, 1), w.Between(0, 1)));
       }},
      {"Mod", [](Writer& w, auto op) { return Elementwise(w, op, 2, fmt::format("fmod = {}", w.Between(0, 1))); }},
      {"Where",
       [](Writer& w, auto op) {
         const DType dtype = w.AnyType();
         const Ints shape = w.AnyShape();
         return w.Model(op, {w.Data(DType::kBool, w.BroadcastingTo(shape)),
                             w.Data(dtype, w.BroadcastingTo(shape), true), w.Data(dtype, shape)});
       }},
  };
}

std::string RandomUse(const ops::OpDef& def, Writer& w) {
  for (const auto& recipes : {MovementRecipes(), ArithmeticRecipes()}) {
    if (recipes.contains(def.name)) return recipes.at(def.name)(w, def.name);
  }
  if (def.name.starts_with("Reduce")) return Reduction(w, def.name);
  return Elementwise(w, def.name,
                     def.inputs.max == ops::Arity::kAny ? w.Between(1, 3) : static_cast<int64_t>(def.inputs.min));
}

// Returns whether the node folded.
bool ExpectSameAnswers(const std::string& text, const Options& options) {
  const onnx::ModelProto model = ParseModel(text);
  const Optimized result = Optimize(model, options);
  // What we decline may be beyond the runtime too, as an integer division by zero is.
  if (result.summary.output.size.nodes > 0) return false;
  const auto wanted = Run(model.SerializeAsString(), {{}});
  if (!wanted) return false;
  const auto got = Run(result.bytes(), {{}});
  const Tolerance tolerance = options.numerics == Numerics::kExact ? Tolerance::kNone : Tolerance::kRounding;
  EXPECT_EQ(got ? Difference(wanted->front(), got->front(), tolerance) : got.error(), "") << text;
  return true;
}

// The last bits of these are each runtime's own, so under exact numerics at most a few integer forms fold.
bool IsInexactOnReals(std::string_view op) {
  constexpr auto kInexact = std::to_array<std::string_view>(
      {"Acos",    "Acosh", "Asin", "Asinh", "Atan", "Atanh",      "Cos",      "Cosh",         "Erf",
       "Exp",     "Gemm",  "Log",  "Mean",  "Pow",  "Reciprocal", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp",
       "Sigmoid", "Sin",   "Sinh", "Tan",   "Tanh"});
  return std::ranges::contains(kInexact, op);
}

void CheckEveryEvaluator(const Options& options) {
  for (size_t op = 0; op < ops::OpCount(); ++op) {
    const ops::OpDef& def = ops::DefOf(static_cast<Op>(op));
    // The text syntax has no sparse tensors.
    if (def.evaluate == nullptr || def.op == Op::kConstant) continue;
    int folded = 0;
    for (int trial = 0; trial < kTrialsPerOperator; ++trial) {
      Writer writer(trial);
      folded += ExpectSameAnswers(RandomUse(def, writer), options) ? 1 : 0;
    }
    const bool is_exact = options.numerics == Numerics::kExact;
    if (!is_exact || !IsInexactOnReals(def.name)) {
      EXPECT_GE(folded, is_exact ? kTrialsPerOperator / 10 : kTrialsPerOperator / 5) << def.name;
    }
  }
}

TEST(Evaluators, MatchOnnxRuntimeOnTheCpu) { CheckEveryEvaluator({.device = Device::kCpu}); }
TEST(Evaluators, MatchOnnxRuntimeOnOpenCl) { CheckEveryEvaluator({.device = Device::kOpenCl}); }
TEST(Evaluators, ChangeNoBitUnderExactNumerics) { CheckEveryEvaluator({.numerics = Numerics::kExact}); }

}  // namespace
}  // namespace whittle::test
