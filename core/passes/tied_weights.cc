// A language model's output layer often has the transpose of its embedding table, and exporters store both. Each branch
// of a merged decoder may hold its own. One copy is enough, since runtimes fold a Transpose on loading.

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <tuple>

#include "core/base/cancellation.h"
#include "core/ops/op_def.h"
#include "core/rewrite/pass.h"
#include "core/tensor/equality.h"

namespace whittle {
namespace {

bool IsLargeMatrix(const Value& value) {
  // A smaller one is not worth a node.
  constexpr int64_t kMinBytes = int64_t{1} << 20;
  const Tensor* tensor = value.role() == Value::Role::kConstant && !value.is_pinned() ? value.contents() : nullptr;
  return tensor != nullptr && (tensor->dtype() == DType::kFloat || tensor->dtype() == DType::kFloat16) &&
         tensor->shape().size() == 2 && tensor->byte_size() > kMinBytes && value.is_needed() && !value.is_returned();
}

// Quantizers look for a constant there, and runtimes pack it ahead of time.
bool IsWeightOfProduct(const Value* value) {
  return std::ranges::any_of(value->uses(), [](const Use& use) { return ops::IsProduct(use.user()); });
}

// Equal for a matrix and its transpose. It has a few elements of the diagonal, so that most weights are never read.
using Key = std::tuple<DType, int64_t, int64_t, std::vector<std::byte>>;

Result<Key> KeyOf(const Tensor& matrix) {
  constexpr int64_t kSamples = 4;
  const int64_t width = BitWidth(matrix.dtype()) / 8;
  const auto [shorter, longer] = std::ranges::minmax(matrix.shape());
  std::vector<std::byte> samples(kSamples * width);
  for (int64_t i = 0; i < kSamples; ++i) {
    const int64_t place = (shorter - 1) * i / (kSamples - 1);
    WHITTLE_TRY(
        matrix.bytes().ReadAt(place * (matrix.shape()[1] + 1) * width, std::span(samples).subspan(i * width, width)));
  }
  return Key(matrix.dtype(), shorter, longer, std::move(samples));
}

struct Copies {
  std::vector<const Value*> equal;  // The first is the one that stays.
  std::vector<const Value*> transposed;
};

Result<Copies> CopiesOfFirst(std::span<const Value* const> alike) {
  const Tensor& kept = *alike.front()->contents();
  Copies copies{.equal = {alike.front()}};
  for (const Value* value : alike.subspan(1)) {
    const Tensor& own = *value->contents();
    if (own.shape() == kept.shape() && WHITTLE_TRY(HaveSameBytes(own.bytes(), kept.bytes()))) {
      // Within one graph, that is the work of merge-equal-constants.
      if (value->graph() != alike.front()->graph()) copies.equal.push_back(value);
    } else if (own.shape()[0] == kept.shape()[1] && !IsWeightOfProduct(value) &&
               WHITTLE_TRY(IsTransposeOf(own, kept))) {
      copies.transposed.push_back(value);
    }
  }
  return copies;
}

const Graph& HomeOf(const Copies& copies) {
  const Graph* common = copies.equal.front()->graph();
  for (const auto* values : {&copies.equal, &copies.transposed}) {
    for (const Value* value : *values) common = &CommonGraph(*common, *value->graph());
  }
  return *common;
}

void ReplaceAll(Model& model, std::span<const Value* const> copies, const Value& replacement) {
  for (const Value* copy : copies) {
    model.ReplaceUses(*copy, replacement);
    model.Erase(*copy);
  }
}

void StoreOnce(Model& model, const Copies& copies) {
  const Graph& home = HomeOf(copies);
  const Value& kept = model.NewConstant(copies.equal.front()->name(), *copies.equal.front()->contents());
  model.Insert(kept, home);
  ReplaceAll(model, copies.equal, kept);
  if (copies.transposed.empty()) return;
  const Operation transpose{
      .op_type = "Transpose", .opset = model.header().OpsetOf(""), .attributes = {{"perm", Ints{1, 0}}}};
  const Value& transposed =
      model.InsertNew(transpose, std::array{&kept}, copies.transposed.front()->name(), *home.nodes().begin());
  model.SetOp(*transposed.producer(), ops::Classify(*transposed.producer()));
  ReplaceAll(model, copies.transposed, transposed);
}

Result<> TieWeights(PassContext& context, std::span<const Rule* const> rules) {
  if (context.options.target == Target::kShader || context.model.header().OpsetOf("") == 0) return {};
  std::map<Key, std::vector<const Value*>> by_key;
  for (const Graph* graph : GraphsUnder(context.model.graph(), Sealed::kSkip)) {
    for (const Value* value : graph->initializers()) {
      if (IsLargeMatrix(*value)) by_key[WHITTLE_TRY(KeyOf(*value->contents()))].push_back(value);
    }
  }
  for (std::vector<const Value*>& alike : std::views::values(by_key)) {
    WHITTLE_TRY(CheckNotCancelled(context.stop_token));
    // The first stays a constant.
    std::ranges::stable_partition(alike, IsWeightOfProduct);
    const Copies copies = WHITTLE_TRY(CopiesOfFirst(alike));
    if (copies.equal.size() + copies.transposed.size() == 1) continue;
    WHITTLE_TRY(context.Edit(*rules.front(), (*alike.front()->uses().begin()).user(),
                             [&](Model& model) { StoreOnce(model, copies); }));
  }
  return {};
}

}  // namespace

Pass TiePass() {
  return {.name = "tie",
          .description = "Stores tied weights once",
          .phase = Phase::kMaterialize,
          .rules = {{"tie-weights",
                     "A matrix of more than 1 MiB that is another's transpose, or its copy in another branch, goes",
                     Exactness::kBitExact}},
          .run = TieWeights};
}

}  // namespace whittle
