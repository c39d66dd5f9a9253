// Where hazards begin. hazards.cc follows them from there.

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "core/convert/hazards.h"
#include "core/ops/op_def.h"
#include "core/ops/operands.h"
#include "core/ops/views.h"

namespace whittle::convert {
namespace {

using enum Op;
using ops::Trait;

constexpr Hazard kWholeNumber = {"it computes with a size, a position or a count", Reach::kUntilItScalesData};
constexpr Hazard kSquares = {"it sums squares", Reach::kUntilItScalesData};
constexpr Hazard kEpsilon = {"it has an epsilon that is too small for the type", Reach::kUntilItScalesData};
constexpr Hazard kUpcast = {"the model casts it to float32 itself", Reach::kUntilItScalesData};
constexpr Hazard kLongProduct = {"it sums over a dynamic axis", Reach::kUntilItScalesData};
constexpr Hazard kLongSum = {kLongProduct.reason, Reach::kUntilSquashed};
constexpr Hazard kAccumulator = {"a loop accumulates it", Reach::kUntilSquashed};
constexpr Hazard kMask = {"it has a mask that is too large for the type", Reach::kUntilSquashed};

bool MovesData(const Node& node) { return ops::HasTrait(node.op(), Trait::kMovesData); }

// Where a value comes from, before all that only moves it or casts it.
const Value& OriginOf(const Value& value) {
  const Value* origin = &value;
  while (origin->producer() != nullptr && (MovesData(*origin->producer()) || origin->producer()->op() == kCast))
    origin = origin->producer()->input(0);
  return *origin;
}

// Bytes and booleans are exact in any type, and so are the zeros and ones of an attention mask.
bool CastsWholeNumbers(const Node& node) {
  if (node.op() != kCast && node.op() != kCastLike) return false;
  const Value& origin = OriginOf(*node.input(0));
  const bool is_mask = origin.role() == Value::Role::kInput && origin.name().contains("mask");
  const bool is_byte = origin.dtype() == DType::kBool || (IsInteger(origin.dtype()) && BitWidth(origin.dtype()) <= 8);
  return IsInteger(node.input(0)->dtype()) && !is_mask && !is_byte;
}

bool Upcasts(const Node& node) {
  return node.op() == kCast && IsHalf(node.input(0)->dtype()) && OriginOf(*node.input(0)).producer() != nullptr;
}

bool SumsSquares(const Node& node) {
  if (node.op_type() == "ReduceSumSquare" || node.op_type() == "ReduceL2") return true;
  const bool squares =
      (node.op() == kPow && ops::FillOf(node.input(1)) == 2) || (node.op() == kMul && node.input(0) == node.input(1));
  return squares && std::ranges::any_of(node.output(0)->uses(), [](const Use& use) {
           return ops::DefOf(use.user().op()).axes == ops::Axes::kReduce ||
                  use.user().op_type().contains("AveragePool");
         });
}

bool RunsAlongDynamicAxis(const Node& node) {
  const Shape* shape = node.input(0) == nullptr ? nullptr : node.input(0)->shape();
  const bool reduces = ops::DefOf(node.op()).axes == ops::Axes::kReduce;
  const std::optional<Ints> axes = reduces ? ops::Reduce(node).axes() : ops::KnownInts(node.input(1));
  if (shape == nullptr || !axes) return true;
  return std::ranges::any_of(*axes, [&](int64_t axis) {
    const auto resolved = ops::ResolveAxis(axis, shape->size());
    return !resolved || !(*shape)[*resolved].number();
  });
}

// Such weights sum to one, however many there are.
bool ComesFromSoftmax(const Value* value, int depth = 0) {
  constexpr int kMaxDepth = 6;
  const Node* node = value == nullptr || depth > kMaxDepth ? nullptr : value->producer();
  if (node == nullptr || IsProduct(*node) || !IsFloatingPoint(value->dtype())) return false;
  return node->op() == kSoftmax || std::ranges::any_of(node->inputs() | std::views::take(3), [&](const Value* input) {
           return ComesFromSoftmax(input, depth + 1);
         });
}

}  // namespace

bool IsWeight(const Value* value) {
  if (value == nullptr) return false;
  const Value* origin = &OriginOf(*value);
  if (const Node* dequantize = ops::ProducerIf(origin, kDequantizeLinear)) origin = dequantize->input(0);
  return StoredTensor(*origin) != nullptr && !StoredTensor(*origin)->is_small();
}

HazardSources::HazardSources(const Model& model, const TypeGroups& groups, const ValueRanges& ranges)
    : model_(model), groups_(groups), ranges_(ranges), is_data_(model.value_id_limit()) {
  for (const Value* value : groups.values()) {
    const Node* producer = value->producer();
    const Tensor* stored = StoredTensor(*value);
    const auto is_data = [&](const Value* input) {
      return IsData(input) || (input != nullptr && IsHalf(input->dtype()));
    };
    is_data_[value->id()] = producer == nullptr
                                ? stored == nullptr || !stored->is_small()
                                : !producer->bodies().empty() || producer->op() == kDequantizeLinear ||
                                      producer->op() == kOpaque || std::ranges::any_of(producer->inputs(), is_data);
  }
}

bool HazardSources::IsMask(const Magnitudes& magnitudes) const {
  return FitOf(magnitudes.largest, groups_.change().to, /*is_stored=*/true) == Fit::kTooLarge;
}

bool HazardSources::AddsEpsilon(const Node& node) const {
  const auto is_tiny = [&](std::optional<double> number) {
    return number && *number != 0 && std::abs(*number) < SmallestNormal(groups_.change().to);
  };
  if (node.op() == kClip) return is_tiny(ops::Clip(node).min());
  const bool guards = node.op() == kAdd || node.op() == kMax || node.op() == kWhere;
  return guards && std::ranges::any_of(node.inputs(), is_tiny, ops::FillOf);
}

bool HazardSources::SumsOverInputSize(const Node& product) const {
  const Shape* shape = product.input(0)->shape();
  const Shape* other = product.input(1)->shape();
  if (shape == nullptr || shape->empty() || other == nullptr || other->empty()) return false;
  // A size that inference has lost track of is mostly that of a head, and does not count.
  std::set<int64_t> given;
  for (const Value* input : model_.graph().inputs()) {
    for (const Dim& dim : input->shape() == nullptr ? Shape() : *input->shape()) {
      if (dim.atom() != nullptr) given.insert(dim.atom()->id);
    }
  }
  const auto grows = [&](const Dim& dim) {
    constexpr int64_t kLong = 4096;
    return !dim.number() &&
           Substitute(dim, [&](const Atom& symbol) { return given.contains(symbol.id) ? Dim(kLong) : Dim(); }).number();
  };
  const ops::Gemm gemm(product);
  return grows(gemm.transposes_a() ? shape->front() : shape->back()) &&
         grows(other->end()[other->size() > 1 && !gemm.transposes_b() ? -2 : -1]) &&
         !ComesFromSoftmax(product.input(0)) && !ComesFromSoftmax(product.input(1));
}

std::optional<Hazard> HazardSources::At(const Node& node) const {
  if (ops::NameHasTrait(node, Trait::kAccumulates) && RunsAlongDynamicAxis(node)) return kLongSum;
  if (CastsWholeNumbers(node) || node.op() == kRange) return kWholeNumber;
  if (SumsSquares(node)) return kSquares;
  if (AddsEpsilon(node)) return kEpsilon;
  if (Upcasts(node)) return kUpcast;
  if ((node.op() == kMatMul || node.op() == kGemm) && SumsOverInputSize(node)) return kLongProduct;
  const Tensor* fill = node.op() == kConstantOfShape ? node.attribute<Tensor>("value") : nullptr;
  if (fill != nullptr && fill->dtype() == DType::kFloat && IsMask(MagnitudesOf(*fill).value_or(Magnitudes())))
    return kMask;
  const bool places_operands = node.op() == kAdd || node.op() == kSub || node.op() == kMul || node.op() == kWhere ||
                               node.op() == kConcat || node.op() == kPad || node.op() == kScatterND || MovesData(node);
  const auto is_mask = [&](const Value* input) {
    return input != nullptr && StoredTensor(*input) != nullptr && ranges_.Of(*input) != nullptr &&
           IsMask(*ranges_.Of(*input));
  };
  if ((places_operands || node.op_type() == "Trilu") && std::ranges::any_of(node.inputs(), is_mask)) return kMask;
  return std::nullopt;
}

// Whether a state of a loop comes back to itself through arithmetic alone.
bool HazardSources::Accumulates(const Value& state) const {
  std::set<std::pair<const Value*, bool>> seen;
  for (std::vector open = {std::pair(&state, false)}; !open.empty();) {
    const auto [value, has_changed] = open.back();
    open.pop_back();
    if (value == nullptr || value->dtype() != DType::kFloat || !seen.emplace(value, has_changed).second) continue;
    for (const Use& use : value->uses()) {
      const Node& user = use.user();
      if (has_changed && user.op() == kReturn && groups_.Of(use) == groups_.Of(state)) return true;
      if (IsProduct(user) || ops::NameHasTrait(user, Trait::kSquashes)) continue;
      const bool changes = user.op() == kAdd || user.op() == kSub || user.op() == kMul || user.op_type() == "Sum";
      for (const Value* next : IsControlFlow(user) && groups_.Of(use) > TypeGroups::kEither
                                   ? groups_.ValuesIn(groups_.Of(use))
                                   : user.outputs())
        open.emplace_back(next, has_changed || changes);
    }
  }
  return false;
}

std::optional<Hazard> HazardSources::Of(const Value& source) const {
  const bool is_state = source.role() == Value::Role::kInput && source.graph()->owner() != nullptr;
  if (is_state && Accumulates(source)) return kAccumulator;
  return std::nullopt;
}

}  // namespace whittle::convert
