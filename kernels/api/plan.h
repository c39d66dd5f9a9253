// A plan is a straight-line program of primitives over flat arrays: the unit of work of a back end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <variant>
#include <vector>

namespace whittle::kernels {

#include "kernels/formulas/codes.inc"

static_assert(sizeof(ScalarCode) == 4 && sizeof(MapCode) == 4, "kernels take these as int");

int64_t ByteWidth(ScalarCode type);

// Map, Reduce and MatMul compute in kI64, kU64, kF32 or kF64. Narrower types are cast there and back.
bool IsComputeType(ScalarCode type);
bool IsDefinedFor(MapCode op, ScalarCode type);

// A step's place in its plan, which also names the array that the step makes.
using StepId = size_t;

struct Axis {
  int64_t size = 0;
  int64_t stride = 0;  // In elements. Zero repeats, and a negative stride runs backwards.
};

// Reads an array in row-major order of `axes`: a transposition, slice or broadcast of it.
struct View {
  static constexpr size_t kMaxAxes = 8;

  // Drops axes of size 1 and merges neighbours that form one run. At least one axis is left.
  static View Of(StepId array, int64_t offset, std::span<const Axis> axes);

  int64_t count() const;
  bool is_contiguous() const { return axes.size() == 1 && axes.front().stride == 1; }

  StepId array = 0;
  int64_t offset = 0;
  std::vector<Axis> axes;
};

// Brings data in from the host. `read` fills `block` from a byte offset, and returns false if it cannot. Several
// threads may call it at once.
struct Load {
  std::function<bool(int64_t offset, std::span<std::byte> block)> read;
  const std::byte* memory = nullptr;  // The same bytes, if they are in memory already.
};

// Applies a formula to one, two or three operands of the step's own type and count.
struct Map {
  MapCode op = kAdd;
  std::vector<View> operands;
};

struct Cast {
  StepId from = 0;
};

struct Copy {
  View from;
};

// Sees each part as a matrix of `rows` rows, and sets the parts side by side.
struct Join {
  int64_t rows = 0;
  std::vector<StepId> parts;
};

// An array seen as [outer, extent, inner], to be worked on along its middle axis.
struct Slab {
  StepId array = 0;
  int64_t outer = 0;
  int64_t extent = 0;
  int64_t inner = 0;
};

// Gives [outer, indices, inner]. The indices are kI64, and negative ones count from the end.
struct Gather {
  Slab data;
  StepId indices = 0;
};

// For each of its own places, the last place in `indices` that names it, or -1. It gives kI32 and reads kI64.
// A scatter is this and a Gather, which leaves no race between updates of one place.
struct Invert {
  StepId indices = 0;
};

// Gives [outer, inner]. `op` is kAdd, kMul, kMin or kMax. Reals accumulate in double.
struct Reduce {
  MapCode op = kAdd;
  Slab data;
};

// [batch, m, k] times [batch, k, n]. An operand that holds a single matrix serves the whole batch.
// Each sum runs in order of k with fused multiply-adds, so that all back ends give the same bits.
struct MatMul {
  StepId a = 0;
  StepId b = 0;
  int64_t batch = 0;
  int64_t m = 0;
  int64_t k = 0;
  int64_t n = 0;
};

// Factors each of `batch` symmetric, positive definite matrices of [size, size] as U' D U, where U is upper triangular
// with ones on its diagonal. It gives U with D on that diagonal, and zeros below. All back ends give the same bits.
struct Factor {
  StepId matrices = 0;
  int64_t batch = 0;
  int64_t size = 0;
};

// Rounds each row of [rows, k] finite floats to codes of 4 or 8 bits. For each block of a row it searches the scale,
// and the zero point, with the least weighted error. All back ends give the same bytes.
// It gives kU8: for each row, a record of its codes, one in each byte, then its scales, and then its zero points.
struct Quantize {
  static constexpr int64_t kMaxBlock = 256;
  static constexpr int64_t kMaxSpan = 1024;

  int64_t blocks() const { return (k + block - 1) / block; }
  int64_t scale_width() const { return has_half_scales ? 2 : 4; }
  int64_t scales_offset() const { return blocks() * block; }
  int64_t zero_points_offset() const { return scales_offset() + blocks() * scale_width(); }
  // With an even number of zero points, so that each row of them packs into whole bytes.
  int64_t record_bytes() const { return zero_points_offset() + (blocks() + 1) / 2 * 2; }
  // The parts of a row that are rounded apart from each other.
  int64_t spans() const { return span == 0 ? blocks() : (k + span - 1) / span; }

  StepId weights = 0;
  // Without a span: k positive numbers, by which each column's squared error counts. With one: a Factor of
  // [spans, span, span], by which each rounding error is also carried into the rest of its span (GPTQ).
  StepId importance = 0;
  int64_t rows = 0;
  int64_t k = 0;
  int64_t block = 0;  // A multiple of 8.
  int64_t span = 0;   // A multiple of the block.
  int bits = 0;
  GridCode grid = kAffineGrid;
  bool has_half_scales = false;  // Or else they are kF32.
};

// Packs the low four bits of kU8 codes, two into each byte, the earlier one below.
struct Pack {
  StepId codes = 0;
};

struct Step {
  int64_t bytes() const { return count * ByteWidth(type); }

  ScalarCode type = kF32;
  int64_t count = 0;
  std::variant<Load, Map, Cast, Copy, Join, Gather, Invert, Reduce, MatMul, Factor, Quantize, Pack> primitive;
};

struct Plan {
  std::vector<Step> steps;      // Each reads earlier steps only.
  std::vector<StepId> results;  // Distinct.
};

// The arrays that a step reads, once for each time that it names them.
std::vector<StepId> OperandsOf(const Step& step);

// True if the step, placed after `earlier`, reads arrays of the right types within their bounds.
// Back ends rely on this and do not check again.
bool IsWellFormed(const Step& step, std::span<const Step> earlier);

// The number of elements written plus the number of multiplications: a rough cost.
double WorkOf(const Step& step);

}  // namespace whittle::kernels
