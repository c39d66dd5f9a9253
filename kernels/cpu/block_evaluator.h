#pragma once

#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include "kernels/api/backend.h"
#include "kernels/cpu/arithmetic.h"
#include "kernels/cpu/buffer.h"

namespace whittle::kernels::cpu {

// Makes any block of any array of a plan, from the blocks of its operands. Each thread has its own.
class BlockEvaluator {
 public:
  // `resident` has the arrays that are whole in memory, and null for the others.
  BlockEvaluator(const Plan& plan, const std::vector<const std::byte*>& resident, Arithmetic& arithmetic,
                 std::stop_token stop_token)
      : plan_(plan), resident_(resident), arithmetic_(arithmetic), stop_token_(std::move(stop_token)) {}

  void PullInto(StepId id, int64_t first, int64_t count, std::byte* out);

  // The first one. What has been pulled since is void.
  const std::optional<Failure>& failure() const { return failure_; }

 private:
  // Scratch memory, until the step that is being computed returns.
  std::byte* Borrow(int64_t count, ScalarCode type);
  // Gives the block where it lies already, or else in `room`.
  const std::byte* Pull(StepId id, int64_t first, int64_t count, std::byte* room);
  const std::byte* PullView(const View& view, const Block& room);
  void PullTransposed(const View& view, const Block& block);
  FaultCode ReducePart(const Reduce& reduce, const Rectangle& part, const Block& totals, const Block& room);
  std::span<const int64_t> Indices(StepId id) const;
  // For a step that can only make whole units of this many elements. make(first unit, units, out) is called once.
  template <class Make>
  void InWholeUnits(const Block& block, int64_t unit, const Make& make);

  FaultCode Compute(StepId id, const Load& load, const Block& block);
  FaultCode Compute(StepId id, const Map& map, const Block& block);
  FaultCode Compute(StepId id, const Cast& cast, const Block& block);
  FaultCode Compute(StepId id, const Copy& copy, const Block& block);
  FaultCode Compute(StepId id, const Join& join, const Block& block);
  FaultCode Compute(StepId id, const Gather& gather, const Block& block);
  FaultCode Compute(StepId id, const Invert& invert, const Block& block);
  FaultCode Compute(StepId id, const Reduce& reduce, const Block& block);
  FaultCode Compute(StepId id, const MatMul& product, const Block& block);
  FaultCode Compute(StepId id, const Factor& factor, const Block& block);
  FaultCode Compute(StepId id, const Quantize& quantize, const Block& block);
  FaultCode Compute(StepId id, const Pack& pack, const Block& block);

  const Plan& plan_;
  const std::vector<const std::byte*>& resident_;
  Arithmetic& arithmetic_;
  std::stop_token stop_token_;
  std::vector<Buffer> scratch_;
  size_t borrowed_ = 0;
  std::optional<Failure> failure_;
};

}  // namespace whittle::kernels::cpu
