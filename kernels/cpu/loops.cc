#include "kernels/cpu/loops.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "kernels/cpu/formulas.h"

namespace whittle::kernels::cpu {
namespace {

// Calls `body` with a value of the C++ type that stands for a compute type.
template <class Body>
auto WithComputeType(ScalarCode type, const Body& body) {
  if (type == kF32) return body(float{});
  if (type == kF64) return body(double{});
  return type == kI64 ? body(I64{}) : body(U64{});
}

template <class T>
const T* As(const std::byte* data) {
  return reinterpret_cast<const T*>(data);
}

template <class T>
T* As(std::byte* data) {
  return reinterpret_cast<T*>(data);
}

// Cuts a block at the ends of rows of `width`, and calls body(row, column, length, elements done).
template <class Body>
void ForEachRun(const Block& block, int64_t width, const Body& body) {
  int64_t row = block.first / width;
  int64_t column = block.first % width;
  for (int64_t done = 0; done < block.count; ++row, column = 0) {
    const int64_t length = std::min(width - column, block.count - done);
    body(row, column, length, done);
    done += length;
  }
}

template <class T, int kOp>
FaultCode MapLoop(const T* a, const T* b, const T* c, T* __restrict out, int64_t count) {
  int fault = kNoFault;
  for (int64_t i = 0; i < count; ++i) out[i] = Formulas<T>::Apply(kOp, a[i], b[i], c[i], &fault);
  return static_cast<FaultCode>(fault);
}

template <class T, int... kOps>
constexpr auto MapLoops(std::integer_sequence<int, kOps...> /*ops*/) {
  return std::array{&MapLoop<T, kOps>...};
}

constexpr int kScalarCount = kF64 + 1;

template <int kFrom, int kTo>
FaultCode CastLoop(const void* in, void* __restrict out, int64_t count) {
  int fault = kNoFault;
  for (int64_t i = 0; i < count; ++i) Conversions::Convert(kFrom, in, kTo, out, i, &fault);
  return static_cast<FaultCode>(fault);
}

template <int... kPairs>
constexpr auto CastLoops(std::integer_sequence<int, kPairs...> /*pairs*/) {
  return std::array{&CastLoop<kPairs / kScalarCount, kPairs % kScalarCount>...};
}

// Where a row of a view starts, its last axis being the row.
int64_t RowStart(const View& view, int64_t row) {
  int64_t start = view.offset;
  for (size_t i = view.axes.size() - 1; i-- > 0;) {
    start += row % view.axes[i].size * view.axes[i].stride;
    row /= view.axes[i].size;
  }
  return start;
}

template <class Word>
void CopyLoop(const View& view, const std::byte* array, const Block& block) {
  const int64_t stride = view.axes.back().stride;
  ForEachRun(block, view.axes.back().size, [&](int64_t row, int64_t column, int64_t length, int64_t done) {
    const Word* from = As<Word>(array) + RowStart(view, row) + column * stride;
    Word* to = As<Word>(block.out) + done;
    for (int64_t i = 0; i < length; ++i) to[i] = from[i * stride];
  });
}

template <class T>
FaultCode ReduceLoop(const Reduce& reduce, const T* array, const Block& block) {
  using Wide = Formulas<T>::Wide;
  const Slab& slab = reduce.data;
  int fault = kNoFault;
  std::vector<Wide> totals(block.count, Formulas<T>::ReductionStart(reduce.op));
  ForEachRun(block, slab.inner, [&](int64_t outer, int64_t column, int64_t length, int64_t done) {
    for (int64_t position = 0; position < slab.extent; ++position) {
      const T* items = array + (outer * slab.extent + position) * slab.inner + column;
      for (int64_t i = 0; i < length; ++i) {
        totals[done + i] = Formulas<T>::ReductionStep(reduce.op, totals[done + i], items[i], &fault);
      }
    }
  });
  std::ranges::transform(totals, As<T>(block.out), [](Wide total) { return static_cast<T>(total); });
  return static_cast<FaultCode>(fault);
}

template <class T>
void AddScaledRow(T scale, const T* row, T* __restrict sums, int64_t length) {
  for (int64_t i = 0; i < length; ++i) sums[i] = Formulas<T>::MultiplyAdd(sums[i], scale, row[i]);
}

// Walks b in tiles of whole rows, each of which stays in cache while every row of the block meets it.
template <class T>
void MatMulLoop(const MatMul& product, Matrices a, Matrices b, const Block& block) {
  constexpr int64_t kTileElements = int64_t{1} << 16;
  const int64_t tile_rows = std::max<int64_t>(kTileElements / product.n, 1);
  std::fill_n(As<T>(block.out), block.count, T{});
  for (int64_t tile = 0; tile < product.k; tile += tile_rows) {
    ForEachRun(block, product.n, [&](int64_t row, int64_t column, int64_t length, int64_t done) {
      const T* a_row = As<T>(a.data) + (a.is_shared ? row % product.m : row) * product.k;
      const T* b_matrix = As<T>(b.data) + (b.is_shared ? 0 : row / product.m) * product.k * product.n;
      for (int64_t k = tile; k < std::min(tile + tile_rows, product.k); ++k) {
        AddScaledRow(a_row[k], b_matrix + k * product.n + column, As<T>(block.out) + done, length);
      }
    });
  }
}

}  // namespace

FaultCode MapBlock(MapCode op, const std::array<const std::byte*, 3>& operands, const Block& block) {
  return WithComputeType(block.type, [&]<class T>(T) {
    static constexpr auto kLoops = MapLoops<T>(std::make_integer_sequence<int, kMapCodeCount>());
    return kLoops.at(op)(As<T>(operands[0]), As<T>(operands[1]), As<T>(operands[2]), As<T>(block.out), block.count);
  });
}

FaultCode CastBlock(ScalarCode from, const std::byte* operand, const Block& block) {
  static constexpr auto kLoops = CastLoops(std::make_integer_sequence<int, kScalarCount * kScalarCount>());
  return kLoops.at(from * kScalarCount + block.type)(operand, block.out, block.count);
}

void CopyBlock(const View& view, const std::byte* array, const Block& block) {
  const int64_t width = ByteWidth(block.type);
  const auto loop = width == 1 ? CopyLoop<U8> : width == 2 ? CopyLoop<U16> : width == 4 ? CopyLoop<U32> : CopyLoop<U64>;
  loop(view, array, block);
}

FaultCode GatherBlock(const Slab& slab, const std::byte* array, std::span<const int64_t> indices, const Block& block) {
  const int64_t width = ByteWidth(block.type);
  FaultCode fault = kNoFault;
  ForEachRun(block, slab.inner, [&](int64_t row, int64_t column, int64_t length, int64_t done) {
    const int64_t index = indices[row % std::ssize(indices)];
    if (index < -slab.extent || index >= slab.extent) {
      fault = kIndexOutOfRange;
      return;
    }
    const int64_t source_row = row / std::ssize(indices) * slab.extent + (index < 0 ? index + slab.extent : index);
    std::memcpy(block.out + done * width, array + (source_row * slab.inner + column) * width, length * width);
  });
  return fault;
}

void InvertBlock(std::span<const int64_t> indices, const Block& block) {
  std::fill_n(As<I32>(block.out), block.count, -1);
  for (I32 place = 0; place < std::ssize(indices); ++place) {
    const int64_t named = indices[place];
    if (named >= block.first && named < block.first + block.count) As<I32>(block.out)[named - block.first] = place;
  }
}

FaultCode ReduceBlock(const Reduce& reduce, const std::byte* array, const Block& block) {
  return WithComputeType(block.type, [&]<class T>(T) { return ReduceLoop(reduce, As<T>(array), block); });
}

void MatMulBlock(const MatMul& product, Matrices a, Matrices b, const Block& block) {
  WithComputeType(block.type, [&]<class T>(T) { MatMulLoop<T>(product, a, b, block); });
}

}  // namespace whittle::kernels::cpu
