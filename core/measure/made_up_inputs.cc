#include "core/measure/made_up_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "core/base/text.h"
#include "core/ops/operands.h"
#include "core/tensor/numbers.h"
#include "core/verify/sizes.h"
#include "core/verify/values.h"

namespace whittle::measure {
namespace {

using runtime::Feeds, verify::SizeChooser, verify::ValueStyle;
using Shapes = std::vector<Ints>;

// One example of an image or a recording has values enough.
constexpr int64_t kLargeExample = int64_t{1} << 14;
constexpr int64_t kMaxElements = int64_t{1} << 28;

struct Recipe {
  int sizes;  // A trial of the SizeChooser.
  double std_dev = 1;
  // It takes the other branch of a merged decoder, with the cache that the first trial has filled.
  bool continues = false;
  bool has_padding = false;
  bool has_special_tokens = false;
};

constexpr Recipe kFirst = {.sizes = 2};
// At padding, and at special tokens that are out of their place, any rounding can flip a language model's predictions.
// So this shows ranges, and says nothing of the error.
constexpr Recipe kSpecialTokens = {.sizes = 2, .has_padding = true, .has_special_tokens = true};
constexpr Recipe kContinuation = {.sizes = 0, .continues = true};
constexpr auto kFurther = std::to_array<Recipe>({{.sizes = 2, .std_dev = 2, .continues = true, .has_padding = true},
                                                 {.sizes = 1, .std_dev = 0.3},
                                                 {.sizes = 0, .std_dev = 2, .has_padding = true}});

using Bounds = std::map<int64_t, Interval>;

void Bound(const Dim& dim, int64_t size, Bounds& bounds) {
  const Atom* symbol = dim.atom();
  if (symbol == nullptr || symbol->kind != Atom::Kind::kSymbol) return;
  const int64_t allowed = std::clamp(size, symbol->bounds.low, symbol->bounds.high);
  bounds.emplace(symbol->id, Interval{allowed, allowed});
}

// Noise in a cache is unlike anything that a decoder has seen, so one that grows by a Concat starts out empty.
void BoundToEmpty(const Value& cache, Bounds& bounds) {
  if (cache.shape() == nullptr) return;
  for (const Use& use : cache.uses()) {
    const Node& user = use.user();
    if (user.op() == Op::kCast && cache.role() == Value::Role::kInput) BoundToEmpty(*user.output(0), bounds);
    if (user.op() == Op::kAttention && cache.shape()->size() == 4 && use.slot() > 3)
      Bound((*cache.shape())[2], 0, bounds);
    if (user.op() != Op::kConcat) continue;
    if (const auto axis = ops::AxisOf(user, cache.shape()->size())) Bound((*cache.shape())[*axis], 0, bounds);
  }
}

// As "present.0.key" is of "past_key_values.0.key".
std::string PresentOf(const std::string& cache) {
  for (const std::string_view past : {"past_key_values", "past"}) {
    if (cache.starts_with(past)) return "present" + cache.substr(past.size());
  }
  return "";
}

bool IsSwitch(const Value* input) {
  return input->dtype() == DType::kBool && input->type().static_shape().and_then(CountElements) == 1;
}

int64_t CountAll(const Shapes& shapes) {
  int64_t count = 0;
  for (const Ints& shape : shapes) count += std::min(CountElements(shape).value_or(kMaxElements), kMaxElements);
  return count;
}

class InputMaker {
 public:
  InputMaker(Model& model, const Feeds& given, const OfferInputs& offer)
      : model_(model), given_(given), offer_(offer), inputs_(verify::RequiredInputs(model.graph())) {}

  Result<std::optional<verify::Obstacle>> Run() {
    std::vector<const Value*> open = inputs_;
    std::erase_if(open, [&](const Value* input) { return given_.contains(input->name()); });
    if (const auto odd = std::ranges::find_if(open, [](const Value* input) { return !verify::CanMakeValues(*input); });
        odd != open.end()) {
      return verify::Obstacle{fmt::format("no values can be made for the input {}, which is {}", Quoted((*odd)->name()),
                                          Printable((*odd)->type().ToString()))};
    }
    const bool has_run = WHITTLE_TRY(Follow(kFirst));
    if (open.empty()) return std::nullopt;
    if (has_run && std::ranges::any_of(open, IsInteger, &Value::dtype)) WHITTLE_TRY(Follow(kSpecialTokens));
    const bool is_small = IsSmall();
    if (is_small || !has_run || std::ranges::any_of(open, IsSwitch)) WHITTLE_TRY(Follow(kContinuation));
    for (const Recipe& recipe : is_small ? std::span(kFurther) : std::span<const Recipe>()) WHITTLE_TRY(Follow(recipe));
    return std::nullopt;
  }

 private:
  bool IsSmall() const {
    constexpr int64_t kSmallModelBytes = int64_t{4} << 20;
    return model_.estimated_bytes() < kSmallModelBytes &&
           CountAll(ShapesAt(SizeChooser(model_, {}).Choose(0, 0))) < kLargeExample;
  }

  Result<bool> Follow(const Recipe& recipe) {
    Feeds given = given_;
    if (recipe.continues) given.insert_range(filled_caches_);
    const Bounds plain = BoundsOf(given_);
    Bounds natural = BoundsOf(given);
    for (const Value* input : inputs_) {
      if (!recipe.continues && IsCache(*input)) BoundToEmpty(*input, natural);
    }
    if (WHITTLE_TRY(Search(recipe, given, natural))) return true;
    return natural.size() > plain.size() && WHITTLE_TRY(Search(recipe, given_, plain));
  }

  Result<bool> Search(const Recipe& recipe, const Feeds& given, const Bounds& bounds) {
    const SizeChooser chooser(model_, bounds);
    for (int attempt = 0; attempt < SizeChooser::kAttempts; ++attempt) {
      const Shapes shapes = ShapesAt(WithFewExamples(chooser.Choose(recipe.sizes, attempt), bounds));
      if (CountAll(shapes) >= kMaxElements || failed_.contains({shapes, recipe.continues})) continue;
      const ValueStyle usual{.std_dev = recipe.std_dev,
                             .has_special_tokens = recipe.has_special_tokens,
                             .is_orderly = !recipe.has_padding};
      for (const ValueStyle& style : {usual, ValueStyle{.is_tame = true}}) {
        const std::optional<Feeds> outputs =
            WHITTLE_TRY(offer_(MakeFeeds(given, shapes, style, recipe.continues),
                               recipe.has_special_tokens ? InputsFor::kRanges : InputsFor::kRangesAndError));
        if (outputs && filled_caches_.empty()) WHITTLE_TRY(FillCaches(*outputs));
        if (outputs) return true;
      }
      failed_.emplace(shapes, recipe.continues);
    }
    return false;
  }

  Result<> FillCaches(const Feeds& outputs) {
    for (const Value* input : inputs_) {
      const auto present = outputs.find(PresentOf(input->name()));
      if (present == outputs.end() || present->second.dtype() == DType::kString) continue;
      const Tensor& tensor = present->second;
      filled_caches_.emplace(input->name(),
                             Tensor(tensor.dtype(), tensor.shape(), WHITTLE_TRY(tensor.bytes().InMemory())));
    }
    return {};
  }

  Bounds BoundsOf(const Feeds& given) const {
    Bounds bounds;
    for (const Value* input : inputs_) {
      if (input->shape() == nullptr || !given.contains(input->name())) continue;
      for (const auto& [dim, size] : std::views::zip(*input->shape(), given.at(input->name()).shape()))
        Bound(dim, size, bounds);
    }
    return bounds;
  }

  verify::Sizes WithFewExamples(verify::Sizes sizes, Bounds bounds) const {
    for (const Value* input : inputs_) {
      const Ints shape = verify::ShapeAt(*input, sizes);
      if (input->shape() != nullptr && shape.size() > 1 && CountElements(std::span(shape).subspan(1)) >= kLargeExample)
        Bound(input->shape()->front(), 1, bounds);
    }
    for (const auto& [symbol, interval] : bounds) sizes[symbol] = interval.low;
    return sizes;
  }

  Shapes ShapesAt(const verify::Sizes& sizes) const {
    Shapes shapes;
    for (const Value* input : inputs_) shapes.push_back(verify::ShapeAt(*input, sizes));
    return shapes;
  }

  Feeds MakeFeeds(Feeds feeds, const Shapes& shapes, ValueStyle style, bool switches) {
    style.sequence_length = verify::SequenceLength(shapes);
    for (const auto& [input, shape] : std::views::zip(inputs_, shapes)) {
      if (feeds.contains(input->name())) continue;
      feeds.emplace(input->name(), IsSwitch(input)
                                       ? MakeTensor(DType::kBool, shape, [&](int64_t /*i*/) { return switches; })
                                       : verify::MakeValues(*input, shape, style, random_));
    }
    return feeds;
  }

  Model& model_;
  const Feeds& given_;
  const OfferInputs& offer_;
  std::vector<const Value*> inputs_;
  Feeds filled_caches_;
  std::set<std::pair<Shapes, bool>> failed_;
  // With a fixed seed, so that a result can be repeated.
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed)
};

}  // namespace

bool IsCache(const Value& input) { return verify::IsCalled(input, "past") || verify::IsCalled(input, "cache"); }

Result<std::optional<verify::Obstacle>> MakeUpInputs(Model& model, const Feeds& given, const OfferInputs& offer) {
  return InputMaker(model, given, offer).Run();
}

}  // namespace whittle::measure
