#include "core/quantize/encoder.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "core/base/text.h"
#include "core/ops/plan_builder.h"
#include "core/quantize/importance.h"

namespace whittle::quantize {
namespace {

using kernels::Axis;
using ops::Array;
using Role = Site::Role;

float Least(std::span<const float> factors) { return factors.empty() ? 1 : std::ranges::min(factors); }
float Most(std::span<const float> factors) { return factors.empty() ? 1 : std::ranges::max(factors); }

// The steps of one plan. Its results come as plain bytes, and get their types and shapes afterwards.
class Batch {
 public:
  Batch(const Plan& plan, bool has_error_feedback) : plan_(plan), has_error_feedback_(has_error_feedback) {}

  Result<> Add(size_t weight, Form form) {
    entries_.push_back({.weight = weight, .form = form});
    if (!HasBlocks(form)) return AddChannels(weight, form);
    AddBlocks(weight, form);
    return {};
  }

  Result<> Run(PlanExecutor& executor, std::map<std::pair<size_t, Form>, Encoded>& encoded) {
    if (entries_.empty()) return {};
    WHITTLE_CHECK(!builder_.refusal());
    const PlanExecutor::Outcome outcome = WHITTLE_TRY(executor.Run(builder_.plan(), std::ssize(entries_)));
    if (!outcome) {
      return Fail(Reason::kDeviceUnavailable,
                  "a weight could not be quantized (" + Printable(outcome.error().message) + "); use --device cpu");
    }
    auto bytes = outcome->begin();
    for (const Entry& entry : entries_) {
      std::vector<Tensor> tensors;
      for (const auto& [dtype, shape] : entry.results) {
        // The executor has counted bytes, and not elements.
        const bool is_small = CountElements(shape) <= kSmallElements;
        tensors.push_back(
            WithDataFileOf({dtype, shape, is_small ? WHITTLE_TRY(bytes->InMemory()) : *bytes}, entry.weight));
        ++bytes;
      }
      if (const std::optional<Tensor> scales = entry.scales) tensors.push_back(WithDataFileOf(*scales, entry.weight));
      encoded.emplace(std::pair(entry.weight, entry.form),
                      Encoded{tensors[0], tensors[1], tensors.size() > 2 ? std::optional(tensors[2]) : std::nullopt});
    }
    return {};
  }

 private:
  struct Entry {
    size_t weight;
    Form form;
    std::vector<std::pair<DType, Ints>> results;
    std::optional<Tensor> scales;  // If they are no result.
  };

  // Under --weights same, it goes into the data file of its floats.
  Tensor WithDataFileOf(Tensor tensor, size_t weight) const {
    if (!tensor.is_small())
      tensor.set_provenance({.data_file = plan_.weights[weight].matrix.tensor.provenance().data_file});
    return tensor;
  }

  void AddResult(const Array& array, DType dtype, Ints shape) {
    builder_.plan().results.push_back(array.step);
    entries_.back().results.emplace_back(dtype, std::move(shape));
  }

  // As it is stored.
  Array Scaled(const Matrix& matrix, std::span<const float> column_factors, std::span<const float> row_factors) {
    const auto as_stored = [&](int64_t rows, int64_t k) {
      return matrix.is_transposed ? Ints{k, rows} : Ints{rows, k};
    };
    Array array = builder_.Widen(builder_.Load(matrix.tensor)).Reshaped(as_stored(matrix.rows, matrix.k));
    for (const auto& [factors, shape] :
         {std::pair(column_factors, as_stored(1, matrix.k)), std::pair(row_factors, as_stored(matrix.rows, 1))}) {
      if (!factors.empty())
        array = builder_.Map(kernels::kMul, {array, builder_.Load(Tensor::OfFloats(shape, factors))});
    }
    return array;
  }

  Array Transposed(const Array& matrix, bool transposes) {
    return transposes ? builder_.Transpose(matrix, {1, 0}) : matrix;
  }

  // Without VNNI, x86 adds two neighbouring products of 8 bits in 16, and saturates. So for integer products the sum of
  // two neighbours' codes must fit 8 bits too. That costs half a bit, where halving every code costs a whole one.
  Result<> AddChannels(size_t number, Form form) {
    constexpr float kMaxCode = 127;
    constexpr float kMinScale = 0x1p-100F;
    const Weight& weight = plan_.weights[number];
    const Matrix& matrix = weight.matrix;
    // ONNX Runtime's ConvInteger is fast for these alone, and they do not saturate.
    const bool is_unsigned = form == Form::kDynamic8 && weight.Has(Role::kOther);
    const std::span factors = plan_.ColumnFactorsOf(number);
    Floats scales =
        WHITTLE_TRY(RowPeaks(matrix, factors.empty() ? Floats(matrix.k, 1) : Floats(std::from_range, factors),
                             /*counts_pairs=*/form == Form::kDynamic8 && !is_unsigned));
    for (float& scale : scales) scale = std::max(scale / kMaxCode, kMinScale);
    Array codes = builder_.Map(kernels::kRound, {Scaled(matrix, factors, Inverses(scales))});
    if (is_unsigned) codes = builder_.Map(kernels::kAdd, {codes, builder_.Number(Encoded::kMiddleCode, codes)});
    codes = builder_.Convert(codes, is_unsigned ? DType::kUint8 : DType::kInt8);
    codes = Transposed(codes, matrix.is_transposed != weight.Has(Role::kProduct));
    AddResult(codes, codes.dtype, codes.shape);
    for (auto&& [scale, factor] : std::views::zip(scales, plan_.RowFactorsOf(number))) scale *= factor;
    entries_.back().scales = Tensor::OfFloats({matrix.rows}, scales);
    return {};
  }

  bool FitsHalfScales(size_t number) const {
    constexpr double kMaxForFloat16 = 0x1p15;
    constexpr double kMinTypicalMagnitude = 0x1p-13;
    const Weight& weight = plan_.weights[number];
    if (weight.matrix.tensor.dtype() == DType::kFloat16 && plan_.ColumnFactorsOf(number).empty()) return true;
    const double largest =
        weight.profile.largest * Most(plan_.ColumnFactorsOf(number)) * Most(plan_.RowFactorsOf(number));
    const double typical = std::sqrt(MedianOf(weight.profile.column_squares)) * Least(plan_.RowFactorsOf(number));
    return largest <= kMaxForFloat16 && (typical >= kMinTypicalMagnitude || largest == 0);
  }

  // The weights of a group follow each other, and share it.
  const Importance& ImportanceFor(size_t number, Form form) {
    const Weight& weight = plan_.weights[number];
    const ImportanceRequest request{.group = plan_.GroupOf(number),
                                    .k = weight.matrix.k,
                                    .block = BlockOf(weight, form, plan_.scheme),
                                    .has_feedback = has_error_feedback_ && form == Form::kBlocks4,
                                    .serves_lookups = weight.Has(Role::kLookup)};
    if (!importance_ || importance_->first != request) importance_.emplace(request, BuildImportance(request, builder_));
    return importance_->second;
  }

  void AddBlocks(size_t number, Form form) {
    const Weight& weight = plan_.weights[number];
    const Matrix& matrix = weight.matrix;
    const Importance& importance = ImportanceFor(number, form);
    const kernels::GridCode symmetric =
        plan_.scheme.has_vendor_operators ? kernels::kSignedGrid : kernels::kPositiveGrid;
    const kernels::Quantize format{.rows = matrix.rows,
                                   .k = matrix.k,
                                   .block = BlockOf(weight, form, plan_.scheme),
                                   .span = importance.span,
                                   .bits = BitsOf(weight, form),
                                   .grid = HasZeroPoints(weight, form, plan_.scheme) ? kernels::kAffineGrid : symmetric,
                                   .has_half_scales = FitsHalfScales(number)};
    const Array rows =
        Transposed(Scaled(matrix, plan_.ColumnFactorsOf(number), plan_.RowFactorsOf(number)), matrix.is_transposed);
    const Array records = builder_.Quantize(rows, importance.array, format);
    if (plan_.scheme.has_vendor_operators || !weight.Has(Role::kProduct)) return AddResultsByRow(records, format);
    AddResultsByColumn(records, format);
  }

  static DType ScaleType(const kernels::Quantize& format) {
    return format.has_half_scales ? DType::kFloat16 : DType::kFloat;
  }

  void AddResultsByRow(const Array& records, const kernels::Quantize& format) {
    const auto part = [&](int64_t offset, int64_t end) {
      return builder_.Strided(records, offset,
                              std::array{Axis{format.rows, format.record_bytes()}, Axis{end - offset, 1}});
    };
    const Array codes = part(0, format.scales_offset());
    AddResult(format.bits == 4 ? builder_.Pack(codes) : codes, DType::kUint8,
              {format.rows, format.blocks(), format.block * format.bits / 8});
    AddResult(part(format.scales_offset(), format.zero_points_offset()), ScaleType(format),
              {format.rows, format.blocks()});
    if (format.grid != kernels::kAffineGrid) return;
    AddResult(builder_.Pack(part(format.zero_points_offset(), format.record_bytes())), DType::kUint8,
              {format.rows, (format.blocks() + 1) / 2});
  }

  void AddResultsByColumn(const Array& records, const kernels::Quantize& format) {
    const Axis across{format.rows, format.record_bytes()};
    AddResult(builder_.Pack(builder_.Strided(records, 0, std::array{Axis{format.scales_offset(), 1}, across})),
              DType::kInt4, {format.scales_offset(), format.rows});
    const std::array scales = {Axis{format.blocks(), format.scale_width()}, across, Axis{format.scale_width(), 1}};
    AddResult(builder_.Strided(records, format.scales_offset(), scales), ScaleType(format),
              {format.blocks(), format.rows});
  }

  const Plan& plan_;
  bool has_error_feedback_;
  ops::PlanBuilder builder_;
  std::vector<Entry> entries_;
  std::optional<std::pair<ImportanceRequest, Importance>> importance_;
};

}  // namespace

Result<> Encoder::Encode(const Forms& forms) {
  Batch batch(plan_, has_error_feedback_);
  for (size_t weight = 0; weight < forms.size(); ++weight) {
    if (forms[weight] != Form::kFloat && !encoded_.contains({weight, forms[weight]}))
      WHITTLE_TRY(batch.Add(weight, forms[weight]));
  }
  return batch.Run(executor_, encoded_);
}

}  // namespace whittle::quantize
