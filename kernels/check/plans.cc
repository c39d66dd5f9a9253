#include "kernels/check/plans.h"

#include <cstring>
#include <memory>
#include <stdexcept>

#include "kernels/cpu/buffer.h"
#include "kernels/cpu/loops.h"

namespace whittle::kernels::check {

StepId PlanBuilder::Add(ScalarCode type, int64_t count, decltype(Step::primitive) primitive) {
  Step step{.type = type, .count = count, .primitive = std::move(primitive)};
  if (!IsWellFormed(step, plan_.steps)) throw std::logic_error("a step is malformed");
  plan_.steps.push_back(std::move(step));
  return plan_.steps.size() - 1;
}

StepId PlanBuilder::Input(ScalarCode type, const std::vector<float>& values) {
  const auto bytes = std::make_shared<cpu::Buffer>(std::ssize(values) * ByteWidth(type));
  cpu::CastBlock(kF32, reinterpret_cast<const std::byte*>(values.data()),
                 {.type = type, .count = std::ssize(values), .out = bytes->data()});
  const auto read = [bytes](int64_t offset, std::span<std::byte> block) {
    std::memcpy(block.data(), bytes->data() + offset, block.size());
    return true;
  };
  return Add(type, std::ssize(values), Load{.read = read, .memory = is_in_memory_ ? bytes->data() : nullptr});
}

StepId PlanBuilder::Random(ScalarCode type, int64_t count, int min) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(min) + static_cast<float>(random_() % 200) / 4;
  return Input(type, values);
}

StepId PlanBuilder::Noise(int64_t count) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random_()) * 0x1p-31F - 1;
  return Input(kF32, values);
}

View PlanBuilder::Whole(StepId id) const { return View::Of(id, 0, std::array{Axis{plan_.steps[id].count, 1}}); }

View PlanBuilder::Permuted(StepId id, const Sizes& shape, const Sizes& order) {
  Sizes strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  std::vector<Axis> axes;
  for (const int64_t axis : order) axes.push_back({shape[axis], strides[axis]});
  return View::Of(id, 0, axes);
}

StepId PlanBuilder::Apply(MapCode op, const std::vector<View>& operands) {
  return Add(plan_.steps[operands.front().array].type, operands.front().count(), Map{op, operands});
}

StepId PlanBuilder::SomeFactors(int64_t batch, int64_t size) {
  const int64_t rows = 2 * size;
  const StepId x = Weights(batch * rows * size);
  const StepId gram = Multiplied({Copied(Permuted(x, {batch, rows, size}, {0, 2, 1})), x, batch, size, rows, size});
  return Add(kF32, batch * size * size, Factor{gram, batch, size});
}

}  // namespace whittle::kernels::check
