// Holds a back end to the plain definitions, bit for bit, at sizes that fill no tile or vector evenly.

#include <cstdio>
#include <format>
#include <functional>

#include "kernels/check/commands.h"
#include "kernels/check/plans.h"
#include "kernels/check/reference.h"
#include "kernels/cpu/cpu_backend.h"

namespace whittle::kernels::check {
namespace {

// A large matrix of floats is past the size that the CPU holds whole.
constexpr int64_t kSmallSide = 37;
constexpr int64_t kLargeSide = 1031;

using Results = std::vector<StepId>;

View Strided(StepId array, int64_t offset, std::initializer_list<Axis> axes) { return View::Of(array, offset, axes); }

// Each case takes the side of a matrix, which is odd.
Results LowRankUpdate(PlanBuilder& plan, int64_t side) {
  const StepId update = plan.Multiplied({plan.Noise(side * 8), plan.Noise(8 * (side + 3)), 1, side, 8, side + 3});
  const int64_t count = side * (side + 3);
  const StepId scaled = plan.Apply(kMul, {plan.Whole(update), Strided(plan.Noise(1), 0, {{count, 0}})});
  const StepId sum = plan.Apply(kAdd, {plan.Whole(plan.Convert(plan.Random(kF16, count), kF32)), plan.Whole(scaled)});
  return {plan.Convert(plan.Copied(PlanBuilder::Permuted(sum, {side, side + 3}, {1, 0})), kF16)};
}

Results Broadcasts(PlanBuilder& plan, int64_t side) {
  Results results;
  for (const int64_t width : {side, side / 16 * 16}) {
    const StepId x = plan.Noise(side * width + 5);
    const StepId rows =
        plan.Apply(kDiv, {Strided(x, 0, {{side * width, 1}}), Strided(plan.Noise(width), 0, {{side, 0}, {width, 1}})});
    const StepId columns = plan.Apply(kSub, {plan.Whole(rows), Strided(plan.Noise(side), 0, {{side, 1}, {width, 0}})});
    results.push_back(plan.Apply(kMax, {plan.Whole(columns), Strided(x, 5, {{side * width, 1}})}));
  }
  return results;
}

Results LongChain(PlanBuilder& plan, int64_t side) {
  StepId x = plan.Convert(plan.Random(kI8, side * side), kI64);
  for (const MapCode op : {kAdd, kMul, kSub, kBitXor, kModulo, kAdd, kMin, kMul, kDiv})
    x = plan.Apply(op, {plan.Whole(x), plan.Whole(plan.Convert(plan.Random(kU16, side * side), kI64))});
  const StepId root = plan.Apply(kSqrt, {plan.Whole(plan.Convert(x, kF64))});
  return {x, plan.Convert(
                 plan.Apply(kSelect, {plan.Whole(root), plan.Whole(root), plan.Whole(plan.Random(kF64, side * side))}),
                 kBF16)};
}

Results Transpositions(PlanBuilder& plan, int64_t side) {
  Results results;
  for (const ScalarCode type : {kU8, kF16, kF32, kI64})
    results.push_back(
        plan.Copied(PlanBuilder::Permuted(plan.Random(type, side * (side + 2)), {side, side + 2}, {1, 0})));
  const Sizes shape = {3, side / 4, 2, side};
  const StepId x = plan.Noise(6 * (side / 4) * side);
  for (const Sizes& order : {Sizes{0, 3, 2, 1}, {2, 0, 3, 1}, {0, 2, 1, 3}, {3, 2, 1, 0}})
    results.push_back(plan.Copied(PlanBuilder::Permuted(x, shape, order)));
  const StepId once = plan.Copied(PlanBuilder::Permuted(x, {side / 4, 6 * side}, {1, 0}));
  results.push_back(plan.Copied(PlanBuilder::Permuted(once, {side, 6 * (side / 4)}, {1, 0})));
  return results;
}

Results Movements(PlanBuilder& plan, int64_t side) {
  const StepId x = plan.Noise(side * side);
  const StepId indices = plan.Random(kI64, 9, -25);
  return {plan.Copied(Strided(x, side * side - 1, {{side, -side}, {side / 2, -2}})),
          plan.Copied(Strided(x, 3, {{side - 1, side}, {side - 3, 1}})),
          plan.Add(kF32, side * (side + 2), Join{side, {x, plan.Noise(0), plan.Noise(2 * side)}}),
          plan.Add(kF32, 9 * side, Gather{{x, 1, side, side}, indices}),
          plan.Add(kF32, side * 9, Gather{{x, side, side, 1}, indices}),
          plan.Add(kI32, side, Invert{indices})};
}

Results Reductions(PlanBuilder& plan, int64_t side) {
  Results results;
  for (const auto& [op, type] : {std::pair{kAdd, kF32}, {kMax, kI64}}) {
    const StepId x = plan.Random(type, 3 * side * side, -25);
    for (const Slab& slab : {Slab{x, 1, 3 * side * side, 1},
                             {x, 3 * side, side, 1},
                             {x, 1, 3 * side, side},
                             {x, 1, side * side, 3},
                             {x, side, 3, side},
                             {x, side * side, 3, 1}})
      results.push_back(plan.Reduced(op, slab));
  }
  const StepId shared = plan.Apply(kNeg, {plan.Whole(plan.Random(kF32, 9 * side * 11))});
  for (const Slab& slab : {Slab{shared, 1, 11, 9 * side}, {shared, 9, 11, side}})
    results.push_back(plan.Reduced(kAdd, slab));
  results.push_back(plan.Reduced(kAdd, {plan.Noise(0), 2, 0, 3}));
  return results;
}

Results Products(PlanBuilder& plan, int64_t side) {
  const int64_t m = std::min<int64_t>(side, 139);
  const int64_t k = std::min<int64_t>(side, 263);
  const int64_t n = std::min<int64_t>(side + 2, 277);
  return {plan.Multiplied({plan.Noise(2 * m * k), plan.Noise(k * n), 2, m, k, n}),
          plan.Multiplied({plan.Noise(7 * 5), plan.Noise(3 * 5 * n), 3, 7, 5, n}),
          plan.Multiplied({plan.Random(kI64, m * 3, -25), plan.Random(kI64, 3 * 19), 1, m, 3, 19}),
          plan.Multiplied({plan.Noise(0), plan.Noise(0), 1, 4, 0, 4})};
}

Results Searches(PlanBuilder& plan, int64_t side) {
  const int64_t rows = std::min<int64_t>(side, 293);
  const int64_t k = std::min<int64_t>(side, 203);
  const StepId weights = plan.Copied(PlanBuilder::Permuted(plan.Weights(k * rows), {k, rows}, {1, 0}));
  const StepId importance = plan.Noise(k);
  const StepId records = plan.Quantized({weights, importance, rows, k, 16, 0, 4, kAffineGrid, true});
  const int64_t record = plan.plan().steps[records].count / rows;
  return {records, plan.Packed(plan.Copied(Strided(records, 0, {{k, 1}, {rows, record}}))),
          plan.Quantized({weights, importance, rows, k, 32, 0, 4, kPositiveGrid, false}),
          plan.Quantized({weights, importance, rows, k, 32, 0, 8, kSignedGrid, true})};
}

Results ErrorFeedback(PlanBuilder& plan, int64_t side) {
  const int64_t rows = std::min<int64_t>(side, 293);
  const int64_t span = side > kSmallSide ? 144 : 16;
  const int64_t k = 2 * span - 5;
  const StepId factors = plan.SomeFactors(2, span);
  return {factors, plan.Quantized({plan.Weights(rows * k), factors, rows, k, 8, span, 4, kSignedGrid, true})};
}

Results FaultInChain(PlanBuilder& plan, int64_t side) {
  const StepId divisor = plan.Convert(plan.Random(kI8, side * side, -25), kI64);
  return {plan.Convert(plan.Apply(kDiv, {plan.Whole(plan.Random(kI64, side * side)), plan.Whole(divisor)}), kF32)};
}

std::string Difference(const Answers& wanted, const Answers& got) {
  if (!got)
    return !wanted && wanted.error().step == got.error().step && wanted.error().message == got.error().message
               ? ""
               : "it failed: " + got.error().message;
  if (!wanted) return "it missed that " + wanted.error().message;
  const auto [first, other] = std::ranges::mismatch(*wanted, *got);
  if (first == wanted->end()) return "";
  return std::format("result {} differs from byte {} on", first - wanted->begin(),
                     std::ranges::mismatch(*first, *other).in1 - first->begin());
}

struct Variant {
  std::string name;
  std::unique_ptr<Backend> backend;
};

// Any device must get both tunings right, unless it lacks their local memory: a GPU has too little for the CPU's.
std::vector<Variant> VariantsOf(const OpenClDevice* device, int64_t side) {
  std::vector<Variant> variants;
  if (device == nullptr) {
    for (const int threads : {1, 3}) variants.emplace_back(std::format("{} threads", threads), MakeCpuBackend(threads));
    return variants;
  }
  const auto add = [&](const char* name, Tuning tuning, std::optional<int64_t> largest_buffer_bytes) {
    tuning.min_chain_elements = side;
    auto backend = MakeOpenClBackend(*device, {.tuning = tuning, .largest_buffer_bytes = largest_buffer_bytes});
    if (!backend) throw std::runtime_error(backend.error().message);
    variants.emplace_back(name, std::move(*backend));
  };
  add("GPU tuning", Tuning::ForGpu(), std::nullopt);
  if (!device->is_gpu) add("CPU tuning", Tuning::ForCpu(), std::nullopt);
  add("in pieces", Tuning::ForGpu(), std::min<int64_t>(side * side * 3, 200'000));
  return variants;
}

}  // namespace

int RunChecks(const OpenClDevice* device, bool is_brief) {
  const std::array<std::pair<const char*, Results (*)(PlanBuilder&, int64_t)>, 10> cases = {
      {{"low-rank update", LowRankUpdate},
       {"broadcasts", Broadcasts},
       {"long chain", LongChain},
       {"transpositions", Transpositions},
       {"movements", Movements},
       {"reductions", Reductions},
       {"products", Products},
       {"searches", Searches},
       {"error feedback", ErrorFeedback},
       {"fault in a chain", FaultInChain}}};
  int failures = 0;
  for (const int64_t side : is_brief ? Sizes{kSmallSide} : Sizes{kSmallSide, kLargeSide}) {
    const std::vector<Variant> variants = VariantsOf(device, side);
    for (const auto& [name, build] : cases) {
      PlanBuilder builder;
      // Both ways to an input get their turn.
      if (side == kSmallSide) builder.KeepInputsInMemory();
      builder.plan().results = build(builder, side);
      const Answers wanted = RunPlainly(builder.plan());
      for (const Variant& variant : variants) {
        const std::string difference = Difference(wanted, RunOn(*variant.backend, builder.plan()));
        failures += difference.empty() ? 0 : 1;
        std::puts(std::format("{:18} side {:<5} {:11} {}", name, side, variant.name,
                              difference.empty() ? "ok" : "WRONG: " + difference)
                      .c_str());
      }
    }
  }
  return failures;
}

}  // namespace whittle::kernels::check
