// An operator's evaluator already says where each element comes from, so its plan is run here on symbols.

#include "core/ops/elements.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/ops/op_def.h"
#include "core/ops/operands.h"

namespace whittle::ops {
namespace {

using kernels::StepId;

constexpr int64_t kMaxElements = 64;

std::optional<int64_t> CountIfTracked(const Value& value) {
  const DType dtype = value.dtype();
  if (dtype != DType::kInt64 && dtype != DType::kInt32 && dtype != DType::kBool) return std::nullopt;
  const auto count = value.type().static_shape().and_then(CountElements);
  return count && *count <= kMaxElements ? count : std::nullopt;
}

Dim Truth(bool is_true, bool is_false) { return is_true ? Dim(1) : is_false ? Dim(0) : Dim(); }

// Integer division truncates, which is the floor only where nothing is negative.
Dim Quotient(const Dim& a, const Dim& b) {
  if (const auto x = a.number(), y = b.number(); x && y) return *y > 0 ? Dim(*x / *y) : Dim();
  return ProvablyAtLeast(a, 0) && ProvablyAtLeast(b, 0) ? FloorDiv(a, b) : Dim();
}

Dim Rest(const Dim& a, const Dim& b, const Dim& quotient) { return quotient.is_unknown() ? Dim() : a - b * quotient; }

// The magnitude that an expression can have if all its sizes are large at once. Were they all 2^31, as each may be
// alone, no tensor of them would fit any memory.
double MagnitudeAtLargeSizes(const Dim& dim) {
  constexpr double kLargeSize = 0x1p18;
  double sum = std::abs(static_cast<double>(dim.constant()));
  for (const Term& term : dim.terms()) {
    double product = std::abs(static_cast<double>(term.coefficient));
    for (const auto& atom : term.factors) {
      const double bound = std::max(-static_cast<double>(atom->bounds.low), static_cast<double>(atom->bounds.high));
      const bool is_symbol = atom->kind == Atom::Kind::kSymbol;
      product *= std::min(bound, is_symbol ? std::max(kLargeSize, static_cast<double>(atom->bounds.low))
                                           : std::max(MagnitudeAtLargeSizes(atom->a), MagnitudeAtLargeSizes(atom->b)));
    }
    sum += product;
  }
  return sum;
}

bool MayHaveWrapped(const Dim& dim) { return !dim.number() && MagnitudeAtLargeSizes(dim) >= 0x1p63; }

Dim Apply(kernels::MapCode op, const Dim& a, const Dim& b, const Dim& c) {
  using enum kernels::MapCode;
  // Sums and products are the same whenever they wrap. Quotients and comparisons are not.
  const bool is_modular = op == kAdd || op == kSub || op == kMul || op == kNeg || op == kSelect;
  if (!is_modular && (MayHaveWrapped(a) || MayHaveWrapped(b))) return {};
  const auto is_flag = [](const Dim& x) { return x.Is(0) || x.Is(1); };
  switch (op) {
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      return Quotient(a, b);
    case kRemainder:
      return Rest(a, b, Quotient(a, b));
    case kModulo:
      return Rest(a, b, FloorDiv(a, b));
    case kMin:
      return Min(a, b);
    case kMax:
      return Max(a, b);
    case kNeg:
      return a * -1;
    case kAbs:
      return Max(a, a * -1);
    case kEqual:
      return Truth(ProvablyEqual(a, b), ProvablyDifferent(a, b));
    case kLess:
      return Truth(ProvablyAtLeast(b, a + 1), ProvablyAtLeast(a, b));
    case kLessOrEqual:
      return Truth(ProvablyAtLeast(b, a), ProvablyAtLeast(a, b + 1));
    case kSelect:
      return a.Is(0) ? c : a.number() || ProvablyEqual(b, c) ? b : Dim();
    case kBitAnd:
      return Truth(a.Is(1) && b.Is(1), a.Is(0) || b.Is(0));
    case kBitOr:
      return is_flag(a) && is_flag(b) ? Max(a, b) : Dim();
    default:
      return {};
  }
}

// Sizes are far from the ends of int64, but a huge constant can take arithmetic on them past one.
Dim UnlessItMayWrap(const Dim& result) {
  const auto is_huge = [](int64_t number, int bits) {
    return number <= -(int64_t{1} << bits) || number >= int64_t{1} << bits;
  };
  const bool may_wrap = std::ranges::any_of(result.terms(), [&](const Term& term) {
    return is_huge(term.coefficient, 31) || is_huge(result.constant(), 61);
  });
  return may_wrap ? Dim() : result;
}

Dim Converted(const Dim& value, kernels::ScalarCode type) {
  if (type == kernels::kBool) return MayHaveWrapped(value) ? Dim() : Truth(ProvablyDifferent(value, 0), value.Is(0));
  const Interval range = value.bounds();
  const bool fits = type == kernels::kI64 ||
                    (type == kernels::kI32 && std::in_range<int32_t>(range.low) && std::in_range<int32_t>(range.high));
  return fits ? value : Dim();
}

class SymbolicRun {
 public:
  SymbolicRun(PlanBuilder& builder, std::map<StepId, Shape> inputs) {
    for (const kernels::Step& step : builder.plan().steps) {
      const StepId id = arrays_.size();
      Shape array = inputs.contains(id) ? std::move(inputs[id]) : Literal(builder.LoadedBy(id), step);
      for (int64_t i = std::ssize(array); i < step.count; ++i) {
        array.push_back(
            std::visit([&](const auto& primitive) { return this->At(primitive, step, i); }, step.primitive));
      }
      arrays_.push_back(std::move(array));
    }
  }

  const Shape& array(StepId id) const { return arrays_[id]; }

 private:
  static Shape Literal(const Bytes* bytes, const kernels::Step& step) {
    if (bytes == nullptr || step.type != kernels::kI64) return {};
    return ShapeOf(Tensor(DType::kInt64, {step.count}, *bytes).AsInts().value_or(Ints()));
  }

  const Dim& At(const kernels::View& view, int64_t i) const {
    int64_t at = view.offset;
    for (size_t axis = view.axes.size(); axis-- > 0; i /= view.axes[axis].size)
      at += i % view.axes[axis].size * view.axes[axis].stride;
    return arrays_[view.array][at];
  }

  static Dim At(const auto& /*other primitive*/, const kernels::Step& /*step*/, int64_t /*i*/) { return {}; }
  Dim At(const kernels::Copy& copy, const kernels::Step& /*step*/, int64_t i) const { return At(copy.from, i); }
  Dim At(const kernels::Cast& cast, const kernels::Step& step, int64_t i) const {
    return Converted(arrays_[cast.from][i], step.type);
  }

  Dim At(const kernels::Map& map, const kernels::Step& step, int64_t i) const {
    std::array<Dim, 3> operands;
    for (size_t slot = 0; slot < map.operands.size(); ++slot) operands.at(slot) = At(map.operands[slot], i);
    return step.type == kernels::kI64 ? UnlessItMayWrap(Apply(map.op, operands[0], operands[1], operands[2])) : Dim();
  }

  Dim At(const kernels::Join& join, const kernels::Step& step, int64_t i) const {
    const int64_t row = i / (step.count / join.rows);
    int64_t column = i % (step.count / join.rows);
    for (const StepId part : join.parts) {
      const int64_t width = std::ssize(arrays_[part]) / join.rows;
      if (column < width) return arrays_[part][row * width + column];
      column -= width;
    }
    return {};
  }

  Dim At(const kernels::Gather& gather, const kernels::Step& /*step*/, int64_t i) const {
    const auto& [data, outer, extent, inner] = gather.data;
    const Shape& indices = arrays_[gather.indices];
    const auto position = ResolveAxis(indices[i / inner % indices.size()].number().value_or(extent), extent);
    return position ? arrays_[data][(i / inner / std::ssize(indices) * extent + *position) * inner + i % inner] : Dim();
  }

  Dim At(const kernels::Reduce& reduce, const kernels::Step& /*step*/, int64_t i) const {
    const auto& [data, outer, extent, inner] = reduce.data;
    Dim total;
    for (int64_t position = 0; position < extent; ++position) {
      const Dim& item = arrays_[data][(i / inner * extent + position) * inner + i % inner];
      total = position == 0 ? item : Apply(reduce.op, total, item, {});
    }
    return total;
  }

  std::vector<Shape> arrays_;
};

std::vector<std::optional<Shape>> ReportedSizes(const Node& node) {
  const Shape* shape = node.input(0)->shape();
  if (shape == nullptr || !CountIfTracked(*node.output(0))) return {};
  if (node.op() == Op::kSize) return {Shape{Product(*shape)}};
  const AxisRange axes = ReportedAxes(node, shape->size());
  return {Shape(std::from_range, std::span(*shape).subspan(axes.first, axes.last - axes.first))};
}

}  // namespace

std::optional<Shape> ElementsOf(const Value* value) {
  if (value == nullptr) return std::nullopt;
  if (const auto ints = KnownInts(value)) return ShapeOf(*ints);
  if (value->facts().elements) return value->facts().elements;
  return CountIfTracked(*value).transform([](int64_t count) { return Shape(count); });
}

Dim ElementOf(const Value* value) {
  const auto elements = ElementsOf(value);
  return elements && elements->size() == 1 ? elements->front() : Dim();
}

bool IsInShapeSubgraph(const Node& node) {
  return !node.outputs().empty() && std::ranges::all_of(node.outputs(), [](const Value* output) {
    return output != nullptr && output->facts().elements &&
           std::ranges::none_of(*output->facts().elements, &Dim::is_unknown);
  });
}

std::vector<std::optional<Shape>> InferElements(const Node& node) {
  if (node.op() == Op::kShape || node.op() == Op::kSize) return ReportedSizes(node);
  // Constants are for the kernels, which know where runtimes differ.
  if (std::ranges::all_of(node.inputs(), [](const Value* value) { return value == nullptr || value->is_constant(); }))
    return {};
  const auto is_tracked = [](const Value* value) { return value == nullptr || CountIfTracked(*value); };
  if (DefOf(node.op()).evaluate == nullptr || !std::ranges::all_of(node.outputs(), is_tracked) ||
      !std::ranges::all_of(node.inputs(), is_tracked)) {
    return {};
  }
  PlanBuilder builder;
  std::map<StepId, Shape> inputs;
  for (const Value* input : node.inputs()) {
    if (input != nullptr) inputs[builder.Of(*input).step] = ElementsOf(input).value_or(Shape());
  }
  builder.Add(node);
  const auto is_large = [](const kernels::Step& step) { return step.count > kSmallElements; };
  if (builder.refusal() || std::ranges::any_of(builder.plan().steps, is_large)) return {};
  const SymbolicRun run(builder, std::move(inputs));
  std::vector<std::optional<Shape>> results;
  for (const Value* output : node.outputs()) {
    results.push_back(output == nullptr ? std::nullopt : std::optional(run.array(builder.Of(*output).step)));
  }
  return results;
}

}  // namespace whittle::ops
