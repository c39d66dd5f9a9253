#include "core/measure/calibration.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "core/base/text.h"
#include "core/measure/made_up_inputs.h"
#include "core/numpy/fit.h"
#include "core/numpy/npz.h"
#include "core/tensor/numbers.h"
#include "core/verify/sizes.h"

namespace whittle::measure {
namespace {

using runtime::Feeds;

struct Column {
  const Value* input;
  Tensor array;
};

std::unexpected<Error> Unfit(const std::string& fault) {
  return Fail(Reason::kOptionInvalid, "the calibration file " + fault);
}

// An input of a fixed size that the array has too is no batch.
bool HasRows(const Column& column) {
  const Shape* shape = column.input->shape();
  if (column.array.shape().empty() || (shape != nullptr && shape->size() != column.array.shape().size())) return false;
  return shape == nullptr || !shape->front().Is(column.array.shape().front());
}

// As many as the model demands, or as keep a run small.
int64_t RowsPerBatch(std::span<const Column* const> columns, int64_t rows, int64_t min_batches) {
  constexpr int64_t kBatchElements = int64_t{1} << 16;
  // A token becomes a whole vector.
  constexpr int64_t kElementsPerInteger = 256;
  int64_t row_elements = 1;
  for (const Column* column : columns) {
    const Shape* shape = column->input->shape();
    if (const int64_t fixed = shape == nullptr ? 0 : shape->front().number().value_or(0); fixed > 0)
      return rows % fixed == 0 ? fixed : rows;
    row_elements += column->array.count() / rows * (IsInteger(column->input->dtype()) ? kElementsPerInteger : 1);
  }
  return std::max<int64_t>(std::min(kBatchElements / row_elements, rows / min_batches), 1);
}

Tensor RowsOf(const Tensor& array, int64_t first, int64_t count) {
  Ints shape = array.shape();
  const int64_t width = array.count() / shape.front();
  shape.front() = std::min(count, shape.front() - first);
  const int64_t elements = shape.front() * width;
  if (array.dtype() == DType::kString)
    return {shape, std::vector(std::from_range, array.strings().subspan(first * width, elements))};
  const std::string_view bytes =
      array.bytes().view().substr(PackedSize(array.dtype(), first * width), PackedSize(array.dtype(), elements));
  return {array.dtype(), shape, Bytes(std::string(bytes))};
}

// The sizes that the feeds give to the inputs' named dimensions.
Result<verify::Sizes> SizesIn(const Feeds& feeds, const Graph& graph) {
  verify::Sizes sizes;
  for (const Value* input : graph.inputs()) {
    if (input->shape() == nullptr || !feeds.contains(input->name())) continue;
    if (IsCache(*input) && feeds.at(input->name()).count() == 0) continue;
    for (const auto& [dim, size] : std::views::zip(*input->shape(), feeds.at(input->name()).shape())) {
      if (dim.declared_name().empty()) continue;
      // A size of one may be meant to broadcast.
      int64_t& known = sizes.emplace(dim.atom()->id, size).first->second;
      if (known != size && known != 1 && size != 1) {
        return Unfit(fmt::format("gives the dimension {} two sizes, the second in {}; give arrays that agree",
                                 Quoted(dim.declared_name()), Quoted(input->name())));
      }
      if (known == 1) known = size;
    }
  }
  return sizes;
}

Result<Tensor> EmptyCache(const Value& input, verify::Sizes sizes) {
  const bool is_cache = IsCache(input) && input.shape() != nullptr && HoldsNumbers(RunType(input.dtype()));
  for (const Dim& dim : is_cache ? *input.shape() : Shape()) {
    if (dim.atom() != nullptr) sizes.emplace(dim.atom()->id, 0);
  }
  // That of a decoder's cross-attention has the encoder's length, and is empty at the first step all the same.
  if (is_cache && input.shape()->size() > 2 && CountElements(verify::ShapeAt(input, sizes)) != 0) {
    if (const Atom* length = input.shape()->end()[-2].atom()) sizes[length->id] = 0;
  }
  if (is_cache && CountElements(verify::ShapeAt(input, sizes)) == 0)
    return Tensor(RunType(input.dtype()), verify::ShapeAt(input, sizes), Bytes());
  return Unfit(fmt::format("has no array for the input {}, which is {}; add one under that name", Quoted(input.name()),
                           Printable(input.type().ToString())));
}

Result<Feeds> WithEmptyCaches(Feeds feeds, const Graph& graph) {
  const verify::Sizes sizes = WHITTLE_TRY(SizesIn(feeds, graph));
  for (const Value* input : verify::RequiredInputs(graph)) {
    if (!feeds.contains(input->name())) feeds.emplace(input->name(), WHITTLE_TRY(EmptyCache(*input, sizes)));
  }
  return feeds;
}

Result<std::vector<Column>> ReadColumns(const File& file, const Graph& graph) {
  const std::vector<std::string_view> names(std::from_range, std::views::transform(graph.inputs(), &Value::name));
  std::vector<Column> columns;
  for (const auto& [name, array] : WHITTLE_TRY(numpy::ReadNpz(file))) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      return Unfit(
          fmt::format("has an array {}, and the model has no such input; name each array after its input, such as {}",
                      Quoted(name), Quoted(Nearest(name, names))));
    }
    columns.push_back({graph.inputs()[found - names.begin()], array});
  }
  return columns;
}

}  // namespace

Result<std::vector<Feeds>> ReadCalibration(const File& file, const Graph& graph, int64_t min_batches) {
  const std::vector<Column> columns = WHITTLE_TRY(ReadColumns(file, graph));
  int64_t rows = 1;
  for (const Column& column : columns) rows = std::max(rows, HasRows(column) ? column.array.shape().front() : 0);
  std::vector<const Column*> split;
  for (const Column& column : columns) {
    if (HasRows(column) && column.array.shape().front() == rows && column.array.count() > 0) split.push_back(&column);
  }
  // Another array of a dynamic size, such as the edges of a graph, may refer to all rows.
  const auto goes_with_any_rows = [&](const Column& column) {
    return std::ranges::contains(split, &column) || column.array.count() <= 1 || column.array.shape().front() == 1 ||
           column.input->type().static_shape().has_value();
  };
  const int64_t step = split.empty() || !std::ranges::all_of(columns, goes_with_any_rows)
                           ? rows
                           : RowsPerBatch(split, rows, min_batches);
  std::vector<Feeds> batches;
  for (int64_t first = 0; first < rows; first += step) {
    Feeds feeds;
    for (const Column& column : columns) {
      const Tensor part = std::ranges::contains(split, &column) ? RowsOf(column.array, first, step) : column.array;
      feeds.emplace(column.input->name(), WHITTLE_TRY(numpy::FitTo(*column.input, part, "the calibration file's")));
    }
    batches.push_back(WHITTLE_TRY(WithEmptyCaches(std::move(feeds), graph)));
  }
  return batches;
}

}  // namespace whittle::measure
