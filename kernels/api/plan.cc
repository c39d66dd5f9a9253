#include "kernels/api/plan.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/api/overloaded.h"

namespace whittle::kernels {
namespace {

bool IsReal(ScalarCode type) { return type >= kF16; }

// Whether `total` is the product of `factors`, with no overflow on the way.
bool IsProduct(int64_t total, std::initializer_list<int64_t> factors) {
  int64_t product = 1;
  for (const int64_t factor : factors) {
    if (factor < 0 || __builtin_mul_overflow(product, factor, &product)) return false;
  }
  return product == total;
}

class StepChecker {
 public:
  StepChecker(const Step& step, std::span<const Step> earlier) : step_(step), earlier_(earlier) {}

  bool operator()(const Load& load) const { return static_cast<bool>(load.read); }
  bool operator()(const Cast& cast) const { return earlier_[cast.from].count == step_.count; }
  bool operator()(const Copy& copy) const { return Fits(copy.from); }

  bool operator()(const Map& map) const {
    return IsDefinedFor(map.op, step_.type) && !map.operands.empty() && map.operands.size() <= 3 &&
           std::ranges::all_of(map.operands, [&](const View& view) { return Fits(view); });
  }

  bool operator()(const Join& join) const {
    int64_t total = 0;
    for (const StepId part : join.parts) {
      const int64_t count = earlier_[part].count;
      if (!HasOwnType(part) || (count > 0 && (join.rows <= 0 || count % join.rows != 0))) return false;
      total += count;
    }
    return total == step_.count;
  }

  bool operator()(const Gather& gather) const {
    const Step& indices = earlier_[gather.indices];
    return Fits(gather.data) && indices.type == kI64 &&
           IsProduct(step_.count, {gather.data.outer, indices.count, gather.data.inner});
  }

  bool operator()(const Invert& invert) const {
    const Step& indices = earlier_[invert.indices];
    return step_.type == kI32 && indices.type == kI64 && std::in_range<int32_t>(indices.count);
  }

  bool operator()(const Reduce& reduce) const {
    const bool known = reduce.op == kAdd || reduce.op == kMul || reduce.op == kMin || reduce.op == kMax;
    return known && IsComputeType(step_.type) && Fits(reduce.data) &&
           IsProduct(step_.count, {reduce.data.outer, reduce.data.inner});
  }

  bool operator()(const MatMul& product) const {
    const auto holds = [&](StepId id, int64_t rows, int64_t columns) {
      const int64_t count = earlier_[id].count;
      return HasOwnType(id) && (IsProduct(count, {rows, columns}) || IsProduct(count, {product.batch, rows, columns}));
    };
    return IsComputeType(step_.type) && holds(product.a, product.m, product.k) &&
           holds(product.b, product.k, product.n) && IsProduct(step_.count, {product.batch, product.m, product.n});
  }

  bool operator()(const Factor& factor) const {
    return step_.type == kF32 && HasOwnType(factor.matrices) && earlier_[factor.matrices].count == step_.count &&
           factor.size > 0 && factor.size <= Quantize::kMaxSpan &&
           IsProduct(step_.count, {factor.batch, factor.size, factor.size});
  }

  bool operator()(const Quantize& rows) const {
    const bool is_format = rows.k > 0 && (rows.bits == 4 || rows.bits == 8) && rows.block > 0 && rows.block % 8 == 0 &&
                           rows.block <= Quantize::kMaxBlock && rows.span >= 0 && rows.span % rows.block == 0 &&
                           rows.span <= Quantize::kMaxSpan;
    const Step& weights = earlier_[rows.weights];
    const Step& importance = earlier_[rows.importance];
    return is_format && step_.type == kU8 && weights.type == kF32 && importance.type == kF32 &&
           IsProduct(weights.count, {rows.rows, rows.k}) && IsProduct(step_.count, {rows.rows, rows.record_bytes()}) &&
           (rows.span == 0 ? importance.count == rows.k
                           : IsProduct(importance.count, {rows.spans(), rows.span, rows.span}));
  }

  bool operator()(const Pack& pack) const {
    return step_.type == kU8 && HasOwnType(pack.codes) && step_.count == (earlier_[pack.codes].count + 1) / 2;
  }

 private:
  bool HasOwnType(StepId id) const { return earlier_[id].type == step_.type; }

  bool Fits(const Slab& slab) const {
    return HasOwnType(slab.array) && IsProduct(earlier_[slab.array].count, {slab.outer, slab.extent, slab.inner});
  }

  bool Fits(const View& view) const {
    if (!HasOwnType(view.array) || view.axes.empty() || view.axes.size() > View::kMaxAxes) return false;
    if (view.count() != step_.count) return false;
    __int128 lowest = view.offset;
    __int128 highest = view.offset;
    for (const Axis& axis : view.axes) {
      (axis.stride < 0 ? lowest : highest) += static_cast<__int128>(axis.size - 1) * axis.stride;
    }
    return step_.count == 0 || (lowest >= 0 && highest < earlier_[view.array].count);
  }

  const Step& step_;
  std::span<const Step> earlier_;
};

}  // namespace

int64_t ByteWidth(ScalarCode type) {
  static constexpr std::array<int64_t, kF64 + 1> kWidths = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
  return kWidths.at(type);
}

bool IsComputeType(ScalarCode type) { return type == kI64 || type == kU64 || type == kF32 || type == kF64; }

bool IsDefinedFor(MapCode op, ScalarCode type) {
  if (!IsComputeType(type) || op >= kMapCodeCount) return false;
  return op < kModulo || IsReal(type) == (op >= kFloor);
}

View View::Of(StepId array, int64_t offset, std::span<const Axis> axes) {
  View view{.array = array, .offset = offset};
  for (const Axis& axis : axes) {
    if (axis.size == 0) return {.array = array, .axes = {{.size = 0, .stride = 1}}};
    if (axis.size == 1) continue;
    if (!view.axes.empty() && view.axes.back().stride == axis.size * axis.stride) {
      view.axes.back() = {.size = view.axes.back().size * axis.size, .stride = axis.stride};
    } else {
      view.axes.push_back(axis);
    }
  }
  if (view.axes.empty()) view.axes.push_back({.size = 1, .stride = 1});
  return view;
}

int64_t View::count() const {
  int64_t product = 1;
  for (const Axis& axis : axes) product *= axis.size;
  return product;
}

std::vector<StepId> OperandsOf(const Step& step) {
  using Ids = std::vector<StepId>;
  return std::visit(Overloaded{
                        [](const Load&) { return Ids{}; },
                        [](const Map& map) {
                          Ids ids;
                          for (const View& view : map.operands) ids.push_back(view.array);
                          return ids;
                        },
                        [](const Cast& cast) { return Ids{cast.from}; },
                        [](const Copy& copy) { return Ids{copy.from.array}; },
                        [](const Join& join) { return join.parts; },
                        [](const Gather& gather) { return Ids{gather.data.array, gather.indices}; },
                        [](const Invert& invert) { return Ids{invert.indices}; },
                        [](const Reduce& reduce) { return Ids{reduce.data.array}; },
                        [](const MatMul& product) { return Ids{product.a, product.b}; },
                        [](const Factor& factor) { return Ids{factor.matrices}; },
                        [](const Quantize& rows) { return Ids{rows.weights, rows.importance}; },
                        [](const Pack& pack) { return Ids{pack.codes}; },
                    },
                    step.primitive);
}

bool IsWellFormed(const Step& step, std::span<const Step> earlier) {
  return step.count >= 0 && std::ranges::all_of(OperandsOf(step), [&](StepId id) { return id < earlier.size(); }) &&
         std::visit(StepChecker(step, earlier), step.primitive);
}

double WorkOf(const Step& step) {
  // Three for each candidate of a search.
  constexpr int64_t kSearch = 144;
  const int64_t each =
      std::visit(Overloaded{
                     [](const MatMul& product) { return product.k; },
                     [](const Factor& factor) { return factor.size / 6; },
                     [](const Quantize& rows) { return (rows.bits == 4 ? kSearch : 3) + rows.span / 2; },
                     [](const auto&) { return int64_t{0}; },
                 },
                 step.primitive);
  return static_cast<double>(step.count) * static_cast<double>(1 + each);
}

}  // namespace whittle::kernels
