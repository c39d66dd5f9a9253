#include "core/verify/values.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <limits>
#include <unordered_set>

#include "core/ops/op_def.h"
#include "core/tensor/magnitudes.h"
#include "core/tensor/numbers.h"

namespace whittle::verify {
namespace {

// What the consumers of an integer input tell of it.
struct Usage {
  // The fewest rows of any table that it indexes.
  std::optional<int64_t> rows;
  bool is_lengths = false;
  const Tensor* embeddings = nullptr;  // One such table of floats, with a row for each index.
};

bool PassesValuesOn(const Node& node, size_t slot) {
  // Only a node's first output is followed, and a Split has more.
  const bool moves = ops::HasTrait(node.op(), ops::Trait::kMovesData) && node.op() != Op::kSplit;
  return node.op() == Op::kConcat || (slot == 0 && (moves || node.op() == Op::kCast));
}

std::optional<int64_t> RowsIndexedBy(const Node& node, size_t slot) {
  const bool indexes =
      node.op_type() == "Gather" || node.op_type() == "GatherElements" || node.op_type() == "ScatterElements";
  const Shape* table = indexes && slot == 1 && node.input(0) != nullptr ? node.input(0)->shape() : nullptr;
  const auto axis = node.attribute_or<int64_t>("axis", 0);
  if (table == nullptr || axis < -std::ssize(*table) || axis >= std::ssize(*table)) return std::nullopt;
  return (*table)[axis < 0 ? axis + std::ssize(*table) : axis].number();
}

Usage UsageOf(const Value& input) {
  constexpr size_t kLengthsSlot = 4;
  Usage usage;
  std::vector<const Value*> open = {&input};
  std::unordered_set<const Value*> seen;
  while (!open.empty()) {
    const Value* value = open.back();
    open.pop_back();
    if (value == nullptr || !seen.insert(value).second) continue;
    for (const Use& use : value->uses()) {
      const Node& node = use.user();
      if (const auto rows = RowsIndexedBy(node, use.slot())) usage.rows = std::min(*rows, usage.rows.value_or(*rows));
      const Tensor* table = node.op() == Op::kGather && use.slot() == 1 ? node.input(0)->contents() : nullptr;
      if (table != nullptr && table->dtype() == DType::kFloat && node.attribute_or<int64_t>("axis", 0) == 0 &&
          RowsIndexedBy(node, 1))
        usage.embeddings = table;
      usage.is_lengths |= ops::NameHasTrait(node, ops::Trait::kRecurrent) && use.slot() == kLengthsSlot;
      if (PassesValuesOn(node, use.slot())) open.push_back(node.output(0));
    }
  }
  return usage;
}

template <class Items>
auto AnyOf(const Items& items, std::mt19937& random) {
  return items.at(random() % items.size());
}

Tensor MakeWords(const Ints& shape, const Hints* hints, std::mt19937& random) {
  constexpr auto kWords = std::to_array({"a", "the", "Model", "two words", "42", "0.5", "naïve", ""});
  std::vector<std::string> words(CountElements(shape).value_or(0));
  for (std::string& word : words)
    word = hints != nullptr && !hints->words.empty() ? AnyOf(hints->words, random) : AnyOf(kWords, random);
  return {shape, std::move(words)};
}

// The image's axes are the last two, or come before a short axis of channels.
Tensor MakeMarks(DType dtype, const Ints& shape, const ValueStyle& style, std::mt19937& random) {
  constexpr int64_t kMaxChannels = 4;
  constexpr int64_t kStroke = 2;
  constexpr int64_t kLineHeight = 32;
  const bool has_channels_last = shape.back() <= kMaxChannels;
  const int64_t channels = has_channels_last ? shape.back() : 1;
  const int64_t width = shape.rbegin()[has_channels_last ? 1 : 0];
  const int64_t height = shape.rbegin()[has_channels_last ? 2 : 1];
  std::vector<bool> is_inked((width / kStroke + 1) * (height / kStroke + 1));
  for (auto&& cell : is_inked) cell = random() % 3 == 0;
  const double light = IsFloatingPoint(dtype) ? style.std_dev : 127;
  return MakeTensor(dtype, shape, [&](int64_t i) {
    const int64_t x = i / channels % width;
    const int64_t y = i / channels / width % height;
    const bool is_in_line = y % kLineHeight >= kLineHeight / 4 && y % kLineHeight < 3 * kLineHeight / 4;
    const bool is_dark = is_in_line && is_inked[y / (2 * kStroke) * (width / kStroke + 1) + x / kStroke];
    return is_dark ? (IsFloatingPoint(dtype) ? -light : 0) : light;
  });
}

Tensor MakeFeatures(DType dtype, const Ints& shape, const ValueStyle& style, std::mt19937& random) {
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> order(-2, 4);
  return MakeTensor(dtype, shape, [&](int64_t i) {
    if (style.hints == nullptr || style.hints->numbers.empty()) return normal(random) * std::pow(10, order(random));
    const auto own = style.hints->by_feature.find(shape.empty() ? 0 : i % shape.back());
    const double centre = AnyOf(own == style.hints->by_feature.end() ? style.hints->numbers : own->second, random);
    return centre * (1 + style.std_dev * normal(random));
  });
}

// Ones, and in some rows padding at the end. A row that is all padding would give NaN in many models.
Tensor MakeMask(DType dtype, const Ints& shape, std::mt19937& random) {
  const int64_t width = shape.empty() ? 1 : shape.back();
  int64_t kept = 0;
  return MakeTensor(dtype, shape, [&](int64_t i) {
    if (i % width == 0)
      kept = i == width ? (width + 1) / 2 : width - static_cast<int64_t>(random() % ((width + 2) / 3));
    return i % width < kept ? 1 : 0;
  });
}

Tensor MakeFloats(DType dtype, const Ints& shape, const ValueStyle& style, std::mt19937& random) {
  // A handful of numbers beside a larger input are settings, such as a speed or a temperature.
  const bool is_setting = shape.size() <= 1 && CountElements(shape) <= 4 && style.sequence_length > 1;
  std::uniform_real_distribution<double> positive(is_setting ? 0.6 : 0.05, 1);
  std::normal_distribution<double> normal(0, style.std_dev);
  return MakeTensor(dtype, shape,
                    [&](int64_t /*i*/) { return is_setting || style.is_tame ? positive(random) : normal(random); });
}

// The row with the largest number.
int64_t LoudestRow(const Tensor& table) {
  constexpr int64_t kBlockElements = int64_t{1} << 16;
  const int64_t width = std::max<int64_t>(table.count() / std::max<int64_t>(table.shape().front(), 1), 1);
  std::vector<float> block;
  float largest = 0;
  int64_t row = 0;
  for (int64_t at = 0; at < table.count(); at += kBlockElements) {
    block.resize(std::min(kBlockElements, table.count() - at));
    if (!table.bytes().ReadAt(at * int64_t{sizeof(float)}, std::as_writable_bytes(std::span(block)))) break;
    Magnitudes magnitudes;
    magnitudes.Add(block);
    if (magnitudes.largest <= largest) continue;
    largest = magnitudes.largest;
    row =
        (at + (std::ranges::find(block, largest, [](float value) { return std::abs(value); }) - block.begin())) / width;
  }
  return row;
}

// Padding, start and end are the first ids in most vocabularies, 100 to 103 in BERT's, and the last in GPT-2's.
// Punctuation and the most common words come early too.
Tensor MakeTokens(DType dtype, const Ints& shape, int64_t rows, const Tensor* embeddings, std::mt19937& random) {
  const int64_t loudest = embeddings == nullptr ? 0 : LoudestRow(*embeddings) % rows;
  constexpr auto kSpecial = std::to_array<int64_t>({1, 0, -1, 2, 101, 102, 3, -2, 100, 103, 4, 5});
  constexpr int64_t kCommon = 128;
  return MakeTensor(dtype, shape, [&](int64_t i) -> int64_t {
    if (i == 1) return loudest;
    if (i % 3 == 0) return (kSpecial.at(i / 3 % kSpecial.size()) + rows) % rows;
    return std::uniform_int_distribution<int64_t>(0, (i % 3 == 1 ? rows : std::min(rows, kCommon)) - 1)(random);
  });
}

Tensor MakeIntegers(const Value& input, const Ints& shape, const ValueStyle& style, std::mt19937& random) {
  const DType dtype = input.dtype();
  const auto between = [&](int64_t low, int64_t high) {
    while (!Fits(high, dtype)) high /= 2;
    std::uniform_int_distribution<int64_t> uniform(std::min(low, high), high);
    return MakeTensor(dtype, shape, [&](int64_t /*i*/) { return uniform(random); });
  };
  if (dtype == DType::kBool) return between(0, 1);
  const Usage usage = UsageOf(input);
  if (style.is_tame) return between(usage.rows ? 0 : 1, usage.rows == 1 ? 0 : 1);
  const bool counts_up = style.is_orderly && IsCalled(input, "position") && !shape.empty() && Fits(shape.back(), dtype);
  if (counts_up)
    return MakeTensor(dtype, shape, [&](int64_t i) {
      return i % std::min(shape.back(), std::max<int64_t>(usage.rows.value_or(shape.back()), 1));
    });
  if (const int64_t rows = usage.rows.value_or(0); rows > 1 && style.has_special_tokens && Fits(rows - 1, dtype))
    return MakeTokens(dtype, shape, rows, usage.embeddings, random);
  if (usage.rows) return between(0, std::max<int64_t>(*usage.rows - 1, 0));
  if (style.hints != nullptr && !style.hints->categories.empty() && dtype == DType::kInt64)
    return MakeTensor(dtype, shape, [&](int64_t /*i*/) { return AnyOf(style.hints->categories, random); });
  if (usage.is_lengths || IsCalled(input, "len"))
    return between((style.sequence_length + 1) / 2, style.sequence_length);
  if (IsCalled(input, "pos")) return between(0, style.sequence_length - 1);
  if (BitWidth(dtype) == 8) return between(IsSignedInteger(dtype) ? -128 : 0, 255);
  if (style.is_unscaled) return between(0, 100);
  // Small, since they may be sizes or counts of steps.
  return between(1, 9);
}

}  // namespace

bool IsCalled(const Value& input, std::string_view word) {
  return !std::ranges::search(input.name(), word, {}, [](unsigned char letter) {
            return std::tolower(letter);
          }).empty();
}

int64_t SequenceLength(std::span<const Ints> shapes) {
  const auto first = std::ranges::find_if(shapes, [](const Ints& shape) { return shape.size() > 1 && shape[1] > 1; });
  return first == shapes.end() ? 1 : (*first)[1];
}

bool CanMakeValues(const Value& input) {
  return input.dtype() == DType::kString || HoldsNumbers(RunType(input.dtype()));
}

Tensor MakeValues(const Value& input, const Ints& shape, const ValueStyle& style, std::mt19937& random) {
  const DType dtype = RunType(input.dtype());
  if (dtype == DType::kString) return MakeWords(shape, style.hints, random);
  if (style.draws_marks && shape.size() >= 3 && (IsFloatingPoint(dtype) || dtype == DType::kUint8))
    return MakeMarks(dtype, shape, style, random);
  if (IsCalled(input, "mask") && !shape.empty() && style.is_orderly)
    return MakeTensor(dtype, shape, [](int64_t /*i*/) { return 1; });
  if (IsCalled(input, "mask") && !shape.empty() && shape.back() > 1) return MakeMask(dtype, shape, random);
  if (IsCalled(input, "mask") && shape.size() > 1) return MakeTensor(dtype, shape, [](int64_t /*i*/) { return 1; });
  if (!IsFloatingPoint(dtype)) return MakeIntegers(input, shape, style, random);
  return style.is_unscaled ? MakeFeatures(dtype, shape, style, random) : MakeFloats(dtype, shape, style, random);
}

}  // namespace whittle::verify
