#include "core/quantize/inputs.h"

#include <boost/pending/disjoint_sets.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "core/tensor/magnitudes.h"

namespace whittle::quantize {
namespace {

std::vector<const Node*> ProductsOf(const Weight& weight) {
  std::vector<const Node*> products;
  for (const Site& site : weight.sites) {
    if (site.role == Site::Role::kProduct && !weight.is_kept()) products.push_back(site.node);
  }
  return products;
}

// Squares of it must stay finite, and a row of zeros says nothing.
bool IsUsable(std::span<const float> row) {
  Magnitudes magnitudes;
  magnitudes.Add(row);
  return magnitudes.largest > 1 / kMaxMagnitude && magnitudes.largest < kMaxMagnitude &&
         std::ranges::count_if(row, [](float value) { return !(std::abs(value) < kMaxMagnitude); }) == 0;
}

}  // namespace

std::vector<InputGroup> GroupInputs(std::span<const Weight> weights) {
  boost::disjoint_sets_with_storage<> sets(weights.size());
  std::map<const Value*, size_t> first_weights;
  for (size_t number = 0; number < weights.size(); ++number) {
    for (const Node* product : ProductsOf(weights[number]))
      sets.union_set(number, first_weights.emplace(product->input(0), number).first->second);
  }
  std::vector<InputGroup> groups;
  std::map<size_t, size_t> group_numbers;
  std::set<std::pair<const Value*, const Graph*>> read;
  for (size_t number = 0; number < weights.size(); ++number) {
    const std::vector<const Node*> products = ProductsOf(weights[number]);
    if (products.empty()) continue;
    const auto [entry, is_new] = group_numbers.emplace(sets.find_set(number), groups.size());
    if (is_new) groups.push_back({.k = weights[number].matrix.k});
    InputGroup& group = groups[entry->second];
    group.weights.push_back(number);
    for (const Node* product : products) {
      if (read.emplace(product->input(0), product->graph()).second) group.readers.push_back(product);
    }
  }
  return groups;
}

Sampler::Sampler(std::span<InputGroup> groups, int64_t runs, std::shared_ptr<File> scratch)
    : groups_(groups), scratch_(std::move(scratch)) {
  constexpr int64_t kElementsOnDisk = int64_t{1} << 28;
  constexpr int64_t kElementsInMemory = int64_t{1} << 23;
  constexpr int64_t kMinRows = 256;
  constexpr int64_t kMaxRows = 8192;
  int64_t channels = 1;
  for (const InputGroup& group : groups) channels += group.k;
  for (const InputGroup& group : groups) {
    const int64_t fitting = std::max<int64_t>(kElementsInMemory / group.k, 1);
    room_.push_back(std::min(std::clamp(kElementsOnDisk / channels, kMinRows, kMaxRows), fitting));
    rows_each_time_.push_back(std::max<int64_t>(room_.back() / (runs * std::ssize(group.readers)), 1));
  }
}

Result<> Sampler::Take(int64_t group_number, const Tensor& rows) {
  if (group_number < 0 || group_number >= std::ssize(groups_)) return {};
  InputGroup& group = groups_[group_number];
  if (rows.dtype() != DType::kFloat || rows.shape().size() != 2 || rows.shape().back() != group.k) return {};
  const int64_t offered = rows.shape().front();
  const int64_t wanted = std::min({offered, rows_each_time_[group_number], room_[group_number]});
  const std::span values(reinterpret_cast<const float*>(rows.bytes().view().data()), rows.count());
  Floats kept;
  for (int64_t i = 0; i < wanted; ++i) {
    const std::span row = values.subspan(i * offered / wanted * group.k, group.k);
    if (IsUsable(row)) kept.append_range(row);
  }
  if (kept.empty()) return {};
  const int64_t count = std::ssize(kept) / group.k;
  if (std::ssize(kept) <= kSmallElements) {
    group.samples.push_back(Tensor::OfFloats({count, group.k}, kept));
  } else {
    WHITTLE_TRY(scratch_.Append(std::as_bytes(std::span(kept))));
    group.samples.emplace_back(DType::kFloat, Ints{count, group.k}, scratch_.Last(4 * std::ssize(kept)));
  }
  room_[group_number] -= count;
  return {};
}

Result<Rows> ReadSamples(const InputGroup& group) {
  Rows rows{.k = group.k};
  for (const Tensor& sample : group.samples) rows.count += sample.shape().front();
  rows.values.resize(rows.count * rows.k);
  std::span rest(rows.values);
  for (const Tensor& sample : group.samples) {
    WHITTLE_TRY(sample.bytes().ReadAt(0, std::as_writable_bytes(rest.first(sample.count()))));
    rest = rest.subspan(sample.count());
  }
  return rows;
}

void Weigh(const Rows& rows, InputGroup& group) {
  constexpr float kMaxLengthOverMedian = 3;
  Floats lengths;
  for (int64_t row = 0; row < rows.count; ++row) {
    const auto add_square = [](double sum, double value) { return sum + value * value; };
    lengths.push_back(static_cast<float>(std::sqrt(std::ranges::fold_left(rows[row], 0.0, add_square))));
  }
  const float longest = kMaxLengthOverMedian * MedianOf(lengths);
  group.squares.assign(rows.k, 0);
  for (int64_t row = 0; row < rows.count; ++row) {
    const float weight = group.row_weights.emplace_back(std::min(longest / lengths[row], 1.0F));
    const float share = weight * weight / static_cast<float>(rows.count);
    const std::span values = rows[row];
    for (int64_t i = 0; i < rows.k; ++i) group.squares[i] += share * values[i] * values[i];
  }
}

}  // namespace whittle::quantize
