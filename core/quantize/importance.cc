#include "core/quantize/importance.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace whittle::quantize {
namespace {

using ops::Array;

// What the samples are multiplied by, so that they are smoothed and their mean square is 1.
Floats ChannelScales(const InputGroup& group) {
  Floats scales(group.k, 1);
  for (size_t i = 0; i < group.factors.size(); ++i) scales[i] /= group.factors[i];
  double sum = 0;
  for (int64_t i = 0; i < group.k; ++i) sum += double{group.squares[i]} * scales[i] * scales[i];
  for (float& scale : scales) scale = static_cast<float>(scale / std::sqrt(sum / static_cast<double>(group.k)));
  return scales;
}

// Of the samples times those scales.
Floats ScaledSquares(const InputGroup& group) {
  Floats squares = ChannelScales(group);
  for (int64_t i = 0; i < group.k; ++i)
    squares[i] = static_cast<float>(double{group.squares[i]} * squares[i] * squares[i]);
  return squares;
}

// A column that no sample has used must still count. Where the rows are looked up too, half of the importance is even.
float FloorFor(const ImportanceRequest& request, const Floats& squares) {
  constexpr float kShareOfMedian = 0.25F;
  constexpr float kMinMedian = 0.01F;
  return request.serves_lookups ? 1 : kShareOfMedian * std::max(MedianOf(squares), kMinMedian);
}

// The samples as [spans, rows, span], scaled so that X'X is their mean.
Array SamplesBySpan(const InputGroup& group, int64_t spans, int64_t span, ops::PlanBuilder& builder) {
  std::vector<Array> parts;
  for (const Tensor& sample : group.samples) parts.push_back(builder.Load(sample));
  const int64_t rows = std::ssize(group.row_weights);
  Floats row_scales = group.row_weights;
  for (float& scale : row_scales) scale /= std::sqrt(static_cast<float>(rows));
  Array x =
      builder.Map(kernels::kMul, {builder.Concat(parts, 0), builder.Load(Tensor::OfFloats({rows, 1}, row_scales))});
  x = builder.Map(kernels::kMul, {x, builder.Load(Tensor::OfFloats({group.k}, ChannelScales(group)))});
  if (const int64_t padding = spans * span - group.k; padding > 0)
    x = builder.Concat(std::array{x, builder.Broadcast(builder.Number(0, x), {rows, padding})}, 1);
  return builder.Transpose(x.Reshaped({rows, spans, span}), {1, 0, 2});
}

// [spans, span] to [spans, span, span].
Array Diagonals(const Tensor& vectors, ops::PlanBuilder& builder) {
  const int64_t span = vectors.shape().back();
  const Array places = builder.Convert(builder.CountUp(span), DType::kFloat);
  const Array identity = builder.Map(kernels::kEqual, {places, places.Reshaped({span, 1})});
  return builder.Map(kernels::kMul, {identity, builder.Load(vectors).Reshaped({vectors.shape().front(), 1, span})});
}

// A long row is cut into spans that are rounded apart, which bounds the time and the memory for any width.
Importance BuildFactors(const ImportanceRequest& request, ops::PlanBuilder& builder) {
  const InputGroup& group = *request.group;
  const auto pieces = [](int64_t size, int64_t piece) { return (size + piece - 1) / piece; };
  const int64_t blocks = pieces(request.k, request.block);
  const int64_t span = pieces(blocks, pieces(blocks * request.block, kernels::Quantize::kMaxSpan)) * request.block;
  const int64_t spans = pieces(request.k, span);

  // Few samples show correlations that are not there, so the diagonal then counts for more.
  const float shrinkage = 0.02F + 0.15F * static_cast<float>(span) / static_cast<float>(group.row_weights.size());
  Floats damping = ScaledSquares(group);
  const float floor = FloorFor(request, damping);
  for (float& square : damping) square = shrinkage * square + floor;
  damping.resize(spans * span, 1);

  const Array x = SamplesBySpan(group, spans, span, builder);
  const Array products = builder.MatMul(builder.Transpose(x, {0, 2, 1}), x);
  const Array damped =
      builder.Map(kernels::kAdd, {products, Diagonals(Tensor::OfFloats({spans, span}, damping), builder)});
  return {.array = builder.Factor(damped), .span = span};
}

}  // namespace

Importance BuildImportance(const ImportanceRequest& request, ops::PlanBuilder& builder) {
  const bool has_samples = HasSamples(request.group);
  if (has_samples && request.has_feedback) return BuildFactors(request, builder);
  Floats importance = has_samples ? ScaledSquares(*request.group) : Floats(request.k, 1);
  const float floor = FloorFor(request, importance);
  for (float& square : importance) square += floor;
  return {.array = builder.Load(Tensor::OfFloats({request.k}, importance))};
}

}  // namespace whittle::quantize
