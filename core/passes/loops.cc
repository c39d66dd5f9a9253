// Writes out the iterations of a Loop with a constant count, where that leaves no more nodes.

#include <fmt/format.h>

#include <algorithm>

#include "core/fold/float16_rounding.h"
#include "core/ops/cloner.h"
#include "core/ops/op_def.h"
#include "core/ops/operands.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/committer.h"
#include "core/rewrite/pass.h"

namespace whittle {
namespace {

// The first inputs of a Loop and of its body. The states follow.
enum Slot : uint8_t { kCount, kCondition, kFirstState };

bool IsWellFormed(const Node& loop, const Graph& body) {
  const std::vector<const Value*> inputs = loop.inputs();
  return loop.input_count() >= kFirstState && body.inputs().size() == loop.input_count() &&
         body.ports().size() + 1 >= loop.input_count() && body.ports().size() == loop.outputs().size() + 1 &&
         !std::ranges::contains(std::span(inputs).subspan(kFirstState), nullptr);
}

// Whether every copy of the body would fold away. Large values might not: the growth limit has the last word on them.
bool IsConstant(const Node& loop, const Graph& body, int64_t trips) {
  const auto is_small = [&](const Value* value, int64_t copies) {
    return value->type().static_shape().and_then(CountElements).value_or(1) <= kSmallElements / copies;
  };
  const auto is_known = [&](const Value* value) {
    return value == nullptr || ((value->is_constant() || value->graph() == &body) && is_small(value, 1));
  };
  const auto folds = [&](const Node& node) {
    return ops::DefOf(node.op()).evaluate != nullptr && std::ranges::all_of(node.inputs(), is_known);
  };
  const std::vector<const Value*> results = body.return_node().inputs();
  return std::ranges::all_of(loop.inputs(), is_known) && std::ranges::all_of(body.nodes(), folds) &&
         std::ranges::all_of(results, is_known) &&
         std::ranges::all_of(std::span(results).subspan(loop.input_count() - 1),
                             [&](const Value* scanned) { return is_small(scanned, trips); });
}

bool IsOnlyHandedOn(const Graph& body) {
  return ops::HandsOn(body, kCondition) && body.inputs()[kCondition]->has_one_use() &&
         body.return_node().input(0)->has_one_use();
}

// Runtimes give the body a scalar, or a vector of one if it asks for that.
std::optional<Ints> ShapeOfInput(const Graph& body, Slot slot) {
  const Value& input = *body.inputs()[slot];
  const Shape* declared = input.declaration().type.shape();
  if (declared == nullptr)
    return !input.is_needed() || (slot == kCondition && IsOnlyHandedOn(body)) ? std::optional(Ints()) : std::nullopt;
  return declared->size() <= 1 ? std::optional(Ints(declared->size(), 1)) : std::nullopt;
}

MaybeRefusal FindRefusal(const PassContext& context, const Node& loop, const Graph& body) {
  constexpr size_t kUsualPrefix = 4;
  constexpr int64_t kMaxNodes = 4096;
  const auto trips = ops::KnownInt(loop.input(kCount));
  if (!trips || !ops::NeverStopsEarly(loop, body)) return "the number of iterations is not constant";
  const bool has_scans = body.ports().size() + 1 > loop.input_count();
  if (*trips <= 0 && has_scans) return "runtimes differ on the shape of an empty scan output";
  if (*trips > 1 && (context.options.numerics == Numerics::kExact || !IsConstant(loop, body, *trips)))
    return "its iterations would take more nodes";
  if (GuardsRounding(loop, context.options.numerics)) return kKeptForRounding;
  if (*trips > kMaxNodes / (std::ranges::distance(body.nodes()) + 1)) return "it has too many iterations";
  if (!CanBeCloned(body) || !ShapeOfInput(body, kCount) || !ShapeOfInput(body, kCondition))
    return "its body is not understood";
  if (loop.has_pinned_output()) return kPinned;
  if (std::ranges::any_of(loop.outputs(), [](const Value* output) {
        return output != nullptr && output->is_returned() && !output->type().is_tensor();
      }))
    return "an output might need an Identity that this opset lacks";
  const bool fits = *trips <= 1 || context.budget.Fits(*trips * EstimateCopyBytes(context.model, body, kUsualPrefix));
  return fits ? MaybeRefusal() : kOverGrowthLimit;
}

class Unroller {
 public:
  Unroller(PassContext& context, Model& model, const Node& loop, const Graph& body)
      : context_(context), model_(model), loop_(loop), body_(body) {}

  void Run() {
    std::vector<const Value*> states = loop_.inputs();
    states.erase(states.begin(), states.begin() + kFirstState);
    std::vector<std::vector<const Value*>> scans(loop_.outputs().size() - states.size());
    for (int64_t trip = 0; trip < ops::KnownInt(loop_.input(kCount)).value_or(0); ++trip) {
      std::vector arguments = {&Constant(DType::kInt64, kCount, trip), &Constant(DType::kBool, kCondition, 1)};
      arguments.append_range(states);
      Cloner cloner(model_, fmt::format("{}/", trip));
      const std::vector<const Value*> results = cloner.Clone(body_, arguments, loop_);
      made_.append_range(cloner.new_values());
      std::ranges::copy_n(results.begin() + 1, std::ssize(states), states.begin());
      for (size_t i = 0; i < scans.size(); ++i) scans[i].push_back(results[1 + states.size() + i]);
    }
    for (const auto& items : scans) states.push_back(Stack(items));
    for (size_t slot = 0; slot < states.size(); ++slot) {
      if (loop_.output(slot) == nullptr) continue;
      if (states[slot]->id() >= first_new_value_) model_.Rename(*states[slot], loop_.output(slot)->name());
      model_.ReplaceUses(*loop_.output(slot), *states[slot]);
    }
    made_.append_range(model_.Erase(loop_));
    context_.EraseDead(model_, std::move(made_));
  }

 private:
  const Value& Store(Tensor tensor) {
    model_.Insert(*made_.emplace_back(&model_.NewConstant("iteration", std::move(tensor))), *loop_.graph());
    return *made_.back();
  }

  const Value& Constant(DType dtype, Slot slot, int64_t number) {
    return Store(Tensor::OfInts(dtype, ShapeOfInput(body_, slot).value_or(Ints()), {&number, 1}));
  }

  // The patch only writes the nodes for the opset. They are inserted here, like the copies that they read.
  const Value* Stack(std::vector<const Value*> items) {
    Patch patch(context_, loop_);
    for (const Value*& item : items) item = &EmitWithAxes(patch, Op::kUnsqueeze, *item, {0});
    const Value* stacked = items.size() == 1 ? items.front() : &EmitConcat(patch, items, 0);
    for (const Node* node : patch.new_nodes()) {
      const Value* axes = node->op() == Op::kUnsqueeze ? node->input(1) : nullptr;
      if (axes != nullptr) model_.Rename(*axes, "axes");
      if (axes != nullptr) model_.Insert(*axes, *loop_.graph());
      model_.Rename(*made_.emplace_back(node->output(0)), "scan");
      model_.InsertBefore(*node, loop_);
      model_.MarkStale(*node);
    }
    return stacked;
  }

  PassContext& context_;
  Model& model_;
  const Node& loop_;
  const Graph& body_;
  size_t first_new_value_ = model_.value_id_limit();
  std::vector<const Value*> made_;
};

Result<> UnrollLoops(PassContext& context, std::span<const Rule* const> rules) {
  const Rule& rule = *rules.front();
  bool has_fresh_facts = false;
  for (const Node* loop : NodesUnder(context.model.graph(), Sealed::kSkip)) {
    const Graph* body = loop->op() == Op::kLoop ? ops::BodyOf(*loop) : nullptr;
    if (body == nullptr || loop->graph() == nullptr || !loop->is_needed() || !IsWellFormed(*loop, *body)) continue;
    if (!std::exchange(has_fresh_facts, true)) WHITTLE_TRY(context.inference.RefreshAll());
    if (const MaybeRefusal refusal = FindRefusal(context, *loop, *body)) {
      context.Decline(rule, *loop, *refusal);
    } else {
      WHITTLE_TRY(context.Edit(rule, *loop, [&](Model& model) { Unroller(context, model, *loop, *body).Run(); }));
    }
  }
  return {};
}

}  // namespace

Pass LoopsPass() {
  return {.name = "loops",
          .description = "Writes out loops with a constant count",
          .rules = {{"unroll-loop", "A Loop that runs at most once, or on constants alone, becomes its iterations",
                     Exactness::kBitExact}},
          .run = UnrollLoops};
}

}  // namespace whittle
