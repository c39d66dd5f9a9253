// Turns operators on constants into a plan of kernel primitives.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/api/refusal.h"
#include "core/ir/graph.h"
#include "kernels/api/plan.h"

namespace whittle::ops {

inline constexpr Refusal kUnsupportedType(Refusal::Kind::kLeftToInterpreter, "no kernel for this element type");
inline constexpr Refusal kUnsupportedForm(Refusal::Kind::kLeftToInterpreter,
                                          "no kernel for operands of these types and shapes");

// A tensor that a plan will compute.
struct Array {
  int64_t count() const;
  // The product of the sizes of axes [first, last).
  int64_t count(size_t first, size_t last) const;
  size_t rank() const { return shape.size(); }
  // The distance between neighbours along each axis, in elements.
  Ints strides() const;
  Array Reshaped(Ints new_shape) const { return {.step = step, .dtype = dtype, .shape = std::move(new_shape)}; }

  kernels::StepId step = 0;
  DType dtype = DType::kUndefined;
  Ints shape;
};

// Arithmetic widens its operands to a compute type and leaves its result there, so that an operator made of
// several primitives rounds once. What cannot be done is noted in refusal(), and the calls go on working,
// so evaluators need no error handling. A plan with a refusal must not run.
class PlanBuilder {
 public:
  // Adds a node whose inputs are constant, and binds its outputs.
  void Add(const Node& node);

  // A constant, or an output of a node added before. Any other pending constant gives a stand-in of its
  // type, which is enough to learn whether a node can be lowered.
  Array Of(const Value& value);
  Array Input(const Node& node, size_t slot) { return Of(*node.input(slot)); }
  Array Load(const Tensor& tensor);
  // `fill` makes the bytes of whole elements, from a byte offset.
  Array Generate(DType dtype, Ints shape, kernels::Load fill);
  // 0, 1, ... as int64.
  Array CountUp(int64_t count);
  // A scalar, in the type that arithmetic on `like` takes place in.
  Array Number(double value, const Array& like);

  Array Convert(const Array& array, DType dtype);
  Array Widen(const Array& array);
  // Broadcasts the operands against each other.
  Array Map(kernels::MapCode op, std::initializer_list<Array> operands);
  // The result has no axes where `is_reduced` says.
  Array Reduce(kernels::MapCode op, const Array& array, const std::vector<bool>& is_reduced);
  // Both have rank 2 or more, and their leading axes broadcast.
  Array MatMul(const Array& a, const Array& b);

  Array Strided(const Array& array, int64_t offset, std::span<const kernels::Axis> axes);
  Array Broadcast(const Array& array, const Ints& shape);
  Array Transpose(const Array& array, const Ints& permutation);
  Array Concat(std::span<const Array> parts, size_t axis);
  Array Gather(const Array& array, const Array& indices, size_t axis);
  // For each number below `count`, the last place in `indices` that holds it, or -1.
  Array Invert(const Array& indices, int64_t count);

  // Each of [batch, size, size] matrices.
  Array Factor(const Array& matrices);
  // Gives [rows, bytes of a record]. `format` has all but the operands and their sizes.
  Array Quantize(const Array& weights, const Array& importance, kernels::Quantize format);
  // Gives a vector of uint8.
  Array Pack(const Array& codes);

  // The first refusal is kept.
  void Refuse(const Refusal& refusal);
  const MaybeRefusal& refusal() const { return refusal_; }
  // Runtimes may differ from the plan in the last bits.
  void MarkInexact() { rounds_ = true; }
  // Or only in the sign of a zero.
  void MarkSignOfZero() { may_flip_zero_ = true; }
  bool rounds() const { return rounds_; }
  bool is_exact() const { return !rounds_ && !may_flip_zero_; }

  kernels::Plan& plan() { return plan_; }
  // The bytes that a step loads unchanged, or null.
  const Bytes* LoadedBy(kernels::StepId step) const;

 private:
  Array Push(DType dtype, Ints shape, decltype(kernels::Step::primitive) primitive);
  void RequireWholeBytes(const Array& array);
  Ints CommonShape(const Ints& a, const Ints& b);

  kernels::Plan plan_;
  std::unordered_map<const Value*, Array> arrays_;
  std::unordered_map<kernels::StepId, Bytes> loaded_;
  MaybeRefusal refusal_;
  bool rounds_ = false;
  bool may_flip_zero_ = false;
};

}  // namespace whittle::ops
