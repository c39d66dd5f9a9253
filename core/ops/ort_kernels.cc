#include "core/ops/ort_kernels.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "core/base/text.h"

namespace whittle::ops {
namespace {

struct Kernels {
  std::string_view op_type;
  int64_t first_opset;
  std::string_view dtypes;  // With spaces between.
};

// By operator, and then by opset.
constexpr auto kKernels = std::to_array<Kernels>({
#include "core/ops/ort_kernels.inc"
});

bool Lists(std::string_view dtypes, DType dtype) { return HasWord(dtypes, NameOf(dtype)); }

const Value* DataOf(const Node& node) {
  return node.op() == Op::kWhere || node.op() == Op::kConstantOfShape ? node.output(0) : node.input(0);
}

}  // namespace

bool HasOrtKernel(std::string_view op_type, int64_t opset, DType dtype) {
  const auto rows = std::ranges::equal_range(kKernels, op_type, {}, &Kernels::op_type);
  if (rows.empty() || dtype == DType::kUndefined) return true;
  const auto later = std::ranges::upper_bound(rows, opset, {}, &Kernels::first_opset);
  if (later == rows.begin()) return false;
  // The runtime puts Casts around a node on float16 that has only a kernel for float.
  const std::string_view dtypes = std::prev(later)->dtypes;
  return Lists(dtypes, dtype) || (dtype == DType::kFloat16 && Lists(dtypes, DType::kFloat));
}

bool OrtKernelsEndAt(std::string_view op_type, int64_t version) {
  return std::ranges::any_of(std::ranges::equal_range(kKernels, op_type, {}, &Kernels::op_type),
                             [&](const Kernels& row) { return row.first_opset == version && row.dtypes.empty(); });
}

bool HasOrtKernel(const Node& node) {
  const Value* data = DataOf(node);
  return data == nullptr || !node.operation().domain.empty() ||
         HasOrtKernel(node.op_type(), node.opset(), data->dtype());
}

}  // namespace whittle::ops
