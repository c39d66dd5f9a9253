#include "core/convert/hazard_sources.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "core/ops/op_def.h"
#include "core/ops/operands.h"
#include "core/ops/views.h"

namespace whittle::convert {
namespace {

using enum Op;
using ops::MovesData, ops::Trait;

constexpr Hazard kWholeNumber = {"it computes with a size, a position or a count", Reach::kUntilItScalesData};
constexpr Hazard kSquares = {"it sums squares", Reach::kUntilItScalesData};
constexpr Hazard kEpsilon = {"it has an epsilon that is too small for the type", Reach::kUntilItScalesData};
constexpr Hazard kExponential = {"an exponential soon overflows", Reach::kUntilItScalesData};
constexpr Hazard kUpcast = {"the model casts it to float32 itself", Reach::kUntilItScalesData};
constexpr Hazard kLongProduct = {"it sums over a dynamic axis", Reach::kUntilItScalesData};
constexpr Hazard kLongSum = {kLongProduct.reason, Reach::kUntilSquashed};
constexpr Hazard kAccumulator = {"a loop accumulates it", Reach::kUntilSquashed};
constexpr Hazard kMask = {"it has a mask that is too large for the type", Reach::kUntilSquashed};

// A mask is just numbers to the graph. Only its name tells it apart.
bool ComesFromMaskInput(const Value& value) {
  const Value& origin = OriginOf(value);
  return origin.role() == Value::Role::kInput && origin.name().contains("mask");
}

// Bytes and booleans are exact in any type, and so are the zeros and ones of an attention mask.
bool CastsWholeNumbers(const Node& node) {
  if (node.op() != kCast && node.op() != kCastLike) return false;
  const Value& origin = OriginOf(*node.input(0));
  const bool is_byte = origin.dtype() == DType::kBool || (IsInteger(origin.dtype()) && BitWidth(origin.dtype()) <= 8);
  return IsInteger(node.input(0)->dtype()) && !ComesFromMaskInput(origin) && !is_byte;
}

bool Upcasts(const Node& node) {
  return node.op() == kCast && IsHalf(node.input(0)->dtype()) && OriginOf(*node.input(0)).producer() != nullptr;
}

bool IsSquare(const Value* value) {
  const Node* node = value == nullptr ? nullptr : value->producer();
  return node != nullptr && ((node->op() == kPow && ops::FillOf(node->input(1)) == 2) ||
                             (node->op() == kMul && node->input(0) == node->input(1)));
}

// Along an axis, as in a normalization, or two by two, as in the power of a spectrum.
bool SumsSquares(const Node& node) {
  const auto sums = [](const Use& use) {
    const Node& user = use.user();
    return ops::DefOf(user.op()).axes == ops::Axes::kReduce || ops::NameHasTrait(user, Trait::kAveragesWindows) ||
           (user.op() == kAdd && std::ranges::all_of(user.inputs(), IsSquare));
  };
  return ops::NameHasTrait(node, Trait::kSumsSquares) ||
         (IsSquare(node.output(0)) && std::ranges::any_of(node.output(0)->uses(), sums));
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
  if (node == nullptr || ops::IsProduct(*node) || !IsFloatingPoint(value->dtype())) return false;
  return node->op() == kSoftmax || std::ranges::any_of(node->inputs() | std::views::take(3), [&](const Value* input) {
           return ComesFromSoftmax(input, depth + 1);
         });
}

}  // namespace

const Value& OriginOf(const Value& value) {
  // Or a long chain would be walked again for each of its nodes.
  constexpr int kMaxSteps = 32;
  const Value* origin = &value;
  for (int step = 0; step < kMaxSteps && origin->producer() != nullptr; ++step) {
    if (!MovesData(*origin->producer()) && origin->producer()->op() != kCast) break;
    origin = origin->producer()->input(0);
  }
  return *origin;
}

bool IsWeight(const Value* value) {
  if (value == nullptr) return false;
  const Value* origin = &OriginOf(*value);
  if (const Node* dequantize = ops::ProducerIf(origin, kDequantizeLinear)) origin = dequantize->input(0);
  return StoredTensor(*origin) != nullptr && !StoredTensor(*origin)->is_small();
}

HazardSources::HazardSources(const Model& model, const TypeGroups& groups, const ValueRanges& ranges)
    : groups_(groups), ranges_(ranges), is_data_(model.value_id_limit()) {
  for (const Value* input : model.graph().inputs()) {
    for (const Dim& dim : input->shape() == nullptr ? Shape() : *input->shape()) {
      if (dim.atom() != nullptr) input_symbols_.insert(dim.atom()->id);
    }
  }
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

bool HazardSources::PlacesMask(const Node& node) const {
  const auto is_huge = [&](const Magnitudes& magnitudes) {
    return FitOf(magnitudes.largest, groups_.change().to, /*is_stored=*/true) == Fit::kTooLarge;
  };
  const Tensor* fill = node.op() == kConstantOfShape ? node.attribute<Tensor>("value") : nullptr;
  if (fill != nullptr) return fill->dtype() == DType::kFloat && is_huge(MagnitudesOf(*fill).value_or(Magnitudes()));
  // A float mask that a caller adds may hold the lowest float, unless the caller is to give it 16 bits.
  const bool adds = (node.op() == kAdd || node.op() == kAttention) && groups_.change().interface.empty();
  const bool places = node.op() == kAdd || node.op() == kSub || node.op() == kMul || MovesData(node) ||
                      ops::NameHasTrait(node, Trait::kSelects);
  return std::ranges::any_of(node.inputs(), [&](const Value* input) {
    if (input == nullptr || input->dtype() != DType::kFloat) return false;
    if (adds && ComesFromMaskInput(*input) && OriginOf(*input).dtype() == DType::kFloat) return true;
    return places && StoredTensor(*input) != nullptr && ranges_.Of(*input) != nullptr && is_huge(*ranges_.Of(*input));
  });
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
  const auto grows = [&](const Dim& dim) {
    constexpr int64_t kLong = 4096;
    return !dim.number() && Substitute(dim, [&](const Atom& symbol) {
                              return input_symbols_.contains(symbol.id) ? Dim(kLong) : Dim();
                            }).number();
  };
  const ops::Gemm gemm(product);
  return grows(gemm.transposes_a() ? shape->front() : shape->back()) &&
         grows(other->end()[other->size() > 1 && !gemm.transposes_b() ? -2 : -1]) &&
         !ComesFromSoftmax(product.input(0)) && !ComesFromSoftmax(product.input(1));
}

std::optional<Hazard> HazardSources::InResultsOf(const Node& node) const {
  if (ops::NameHasTrait(node, Trait::kAccumulates) && RunsAlongDynamicAxis(node)) return kLongSum;
  if (CastsWholeNumbers(node) || node.op() == kRange) return kWholeNumber;
  if (SumsSquares(node)) return kSquares;
  if (AddsEpsilon(node)) return kEpsilon;
  if (node.op() == kExp) return kExponential;
  if (Upcasts(node)) return kUpcast;
  if ((node.op() == kMatMul || node.op() == kGemm) && SumsOverInputSize(node)) return kLongProduct;
  if (PlacesMask(node)) return kMask;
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
      if (ops::IsProduct(user) || ops::NameHasTrait(user, Trait::kSquashes)) continue;
      const bool changes = user.op() == kAdd || user.op() == kSub || user.op() == kMul || user.op_type() == "Sum";
      for (const Value* next : IsControlFlow(user) && groups_.Of(use) > TypeGroups::kEither
                                   ? groups_.ValuesIn(groups_.Of(use))
                                   : user.outputs())
        open.emplace_back(next, has_changed || changes);
    }
  }
  return false;
}

std::optional<Hazard> HazardSources::StartingAt(const Value& value) const {
  if (value.producer() != nullptr) return InResultsOf(*value.producer());
  const bool is_state = value.role() == Value::Role::kInput && value.graph()->owner() != nullptr;
  if (is_state && Accumulates(value)) return kAccumulator;
  return std::nullopt;
}

}  // namespace whittle::convert
