// docs/performance.md has the method.

#include <cstdio>
#include <cstring>
#include <format>
#include <map>
#include <utility>

#include "kernels/check/baselines.h"
#include "kernels/check/commands.h"
#include "kernels/check/plans.h"
#include "kernels/cpu/buffer.h"
#include "kernels/cpu/cpu_backend.h"

namespace whittle::kernels::check {
namespace {

// Far larger than any cache.
constexpr int64_t kSide = 8192;
constexpr int64_t kCount = kSide * kSide;

// Adds the steps to be timed, and gives the last.
using Work = std::function<StepId()>;

void Demand(const std::expected<void, Failure>& ran) {
  if (!ran) throw std::runtime_error(ran.error().message);
}

// From inputs in memory to a result in memory.
double SecondsOnCpu(PlanBuilder& builder, const Work& work) {
  Plan& plan = builder.plan();
  plan.results = {work()};
  const cpu::Buffer result(plan.steps.back().bytes());
  const std::unique_ptr<Backend> backend = MakeCpuBackend();
  return BestSeconds([&] {
    std::byte* next = result.data();
    Demand(backend->Run(plan, [&](size_t /*result*/, std::span<const std::byte> block) {
      std::memcpy(std::exchange(next, next + block.size()), block.data(), block.size());
      return true;
    }));
  });
}

// By the device's own clock, from its buffers to its buffers.
double SecondsOnDevice(const OpenClDevice& device, PlanBuilder& builder, const Work& work) {
  std::map<StepId, double> seconds;
  for (int i = 0; i < kRepeats; ++i) seconds[work()] = 0;
  const auto on_kernel = [&](StepId step, double time) { seconds.lower_bound(step)->second += time; };
  auto backend = MakeOpenClBackend(device, {.on_kernel = on_kernel});
  if (!backend) throw std::runtime_error(backend.error().message);
  Demand((*backend)->Run(builder.plan(), nullptr));
  return std::ranges::min_element(seconds, {}, &std::map<StepId, double>::value_type::second)->second;
}

double SecondsOf(const OpenClDevice* device, PlanBuilder builder, const std::function<StepId(PlanBuilder&)>& add) {
  const Work work = [&] { return add(builder); };
  return device == nullptr ? SecondsOnCpu(builder, work) : SecondsOnDevice(*device, builder, work);
}

void MeasureStreams(const OpenClDevice* device) {
  PlanBuilder inputs;
  inputs.KeepInputsInMemory();
  const StepId x = inputs.Noise(kCount);
  const StepId y = inputs.Noise(kCount);
  const StepId half = inputs.Random(kF16, kCount);
  const View scale = View::Of(inputs.Noise(kSide), 0, std::array{Axis{kSide, 0}, Axis{kSide, 1}});
  const auto report = [&](const char* name, int bytes_each, const std::function<StepId(PlanBuilder&)>& add) {
    const double copy_rate = 8.0 * kCount / CopySeconds(device, 4 * kCount) * 1e-9;
    const double rate = 1.0 * bytes_each * kCount / SecondsOf(device, inputs, add) * 1e-9;
    std::puts(
        std::format("{:28} {:7.1f} GB/s  {:4.2f} of a copy's {:.1f}", name, rate, rate / copy_rate, copy_rate).c_str());
  };
  report("map: x + y", 12, [&](PlanBuilder& plan) { return plan.Apply(kAdd, {plan.Whole(x), plan.Whole(y)}); });
  report("map: x * row", 8, [&](PlanBuilder& plan) { return plan.Apply(kMul, {plan.Whole(x), scale}); });
  report("chain: half(half * row + y)", 8, [&](PlanBuilder& plan) {
    const StepId scaled = plan.Apply(kMul, {plan.Whole(plan.Convert(half, kF32)), scale});
    return plan.Convert(plan.Apply(kAdd, {plan.Whole(scaled), plan.Whole(y)}), kF16);
  });
  report("cast: float to half", 6, [&](PlanBuilder& plan) { return plan.Convert(x, kF16); });
  report("cast: half to float", 6, [&](PlanBuilder& plan) { return plan.Convert(half, kF32); });
  report("reduce: each row", 4, [&](PlanBuilder& plan) { return plan.Reduced(kAdd, {x, kSide, kSide, 1}); });
  report("reduce: each column", 4, [&](PlanBuilder& plan) { return plan.Reduced(kAdd, {x, 1, kSide, kSide}); });
  report("reduce: all", 4, [&](PlanBuilder& plan) { return plan.Reduced(kAdd, {x, 1, kCount, 1}); });
  report("transpose", 8,
         [&](PlanBuilder& plan) { return plan.Copied(PlanBuilder::Permuted(x, {kSide, kSide}, {1, 0})); });
}

void MeasureProduct(const OpenClDevice* device, int64_t m, int64_t k, int64_t n) {
  PlanBuilder inputs;
  inputs.KeepInputsInMemory();
  const MatMul product{inputs.Noise(m * k), inputs.Noise(k * n), 1, m, k, n};
  const double seconds = SecondsOf(device, inputs, [&](PlanBuilder& plan) { return plan.Multiplied(product); });
  const double work = 2e-9 * static_cast<double>(m * k * n);
  std::string line = std::format("{:28} {:7.1f} GFLOP/s", std::format("matmul: {} x {} x {}", m, k, n), work / seconds);
  for (const auto& [name, measure] : {std::pair{"CLBlast", ClBlastSeconds}, {"cuBLAS", CuBlasSeconds}}) {
    const std::optional<double> other = device == nullptr ? std::nullopt : measure(*device, m, k, n);
    if (other) line += std::format("  {:4.2f} of {}'s {:.1f}", *other / seconds, name, work / *other);
  }
  std::puts(line.c_str());
}

void MeasureQuantization(const OpenClDevice* device) {
  constexpr int64_t kWidth = 4096;
  constexpr int64_t kSpan = Quantize::kMaxSpan;
  constexpr int64_t kSpans = kWidth / kSpan;
  const auto report = [&](const char* name, const char* unit, double count, const PlanBuilder& inputs,
                          const std::function<StepId(PlanBuilder&)>& add) {
    std::puts(std::format("{:28} {:7.1f} {}", name, count / SecondsOf(device, inputs, add), unit).c_str());
  };
  PlanBuilder inputs;
  inputs.KeepInputsInMemory();
  Quantize rows{inputs.Noise(kWidth * kWidth), inputs.Noise(kWidth), kWidth, kWidth, 32, 0, 4, kAffineGrid, true};
  const StepId codes = inputs.Random(kU8, kCount);
  // What they hold does not change the time, as long as it stays finite.
  const StepId factors = inputs.Filled(kSpans * kSpan * kSpan, 0x1p-12F);
  const auto quantize = [&](PlanBuilder& plan) { return plan.Quantized(rows); };
  report("quantize: search", "million weights/s", 1e-6 * kWidth * kWidth, inputs, quantize);
  rows.importance = factors;
  rows.span = kSpan;
  report("quantize: with feedback", "million weights/s", 1e-6 * kWidth * kWidth, inputs, quantize);
  report("factor: 4 x 1024 x 1024", "GFLOP/s", 1e-9 * kSpans * kSpan * kSpan * kSpan / 3, inputs,
         [&](PlanBuilder& plan) { return plan.Add(kF32, kSpans * kSpan * kSpan, Factor{factors, kSpans, kSpan}); });
  report("pack", "GB/s", 1.5e-9 * kCount, inputs, [&](PlanBuilder& plan) { return plan.Packed(codes); });
}

}  // namespace

void RunBenchmarks(const OpenClDevice* device) {
  MeasureStreams(device);
  MeasureProduct(device, 4096, 16, 4096);
  for (const int64_t side : {1024, 2048}) MeasureProduct(device, side, side, side);
  if (device != nullptr && device->is_gpu) MeasureProduct(device, 4096, 4096, 4096);
  MeasureQuantization(device);
}

}  // namespace whittle::kernels::check
