#include "kernels/check/reference.h"

#include <cstring>

#include "kernels/cpu/formulas.h"

namespace whittle::kernels::check {
namespace {

int64_t Locate(const View& view, int64_t i) {
  int64_t at = view.offset;
  for (auto axis = view.axes.rbegin(); axis != view.axes.rend(); i /= axis->size, ++axis)
    at += i % axis->size * axis->stride;
  return at;
}

// Makes element `i` of the last array.
struct Element {
  template <class T>
  T& At(StepId array, int64_t place) const {
    return reinterpret_cast<T*>(arrays[array].data())[place];
  }
  void Take(StepId array, int64_t place) const {
    const int64_t width = ByteWidth(step.type);
    std::memcpy(&arrays[id][i * width], &arrays[array][place * width], width);
  }

  void operator()(const Load& load) const {
    if (i == 0) load.read(0, std::as_writable_bytes(std::span(arrays[id])));
  }
  void operator()(const Copy& copy) const { Take(copy.from.array, Locate(copy.from, i)); }
  void operator()(const Cast& cast) const {
    cpu::Conversions::Convert(plan.steps[cast.from].type, arrays[cast.from].data(), step.type, arrays[id].data(), i,
                              &fault);
  }

  void operator()(const Map& map) const {
    cpu::WithComputeType(step.type, [&]<class T>(T) {
      std::array<T, 3> operands{};
      for (size_t slot = 0; slot < map.operands.size(); ++slot)
        operands.at(slot) = At<T>(map.operands[slot].array, Locate(map.operands[slot], i));
      At<T>(id, i) = cpu::Formulas<T>::Apply(map.op, operands[0], operands[1], operands[2], &fault);
    });
  }

  void operator()(const Join& join) const {
    int64_t column = i % (step.count / join.rows);
    for (const StepId part : join.parts) {
      const int64_t width = plan.steps[part].count / join.rows;
      if (column >= 0 && column < width) Take(part, i / (step.count / join.rows) * width + column);
      column -= width;
    }
  }

  void operator()(const Gather& gather) const {
    const auto [array, outer, extent, inner] = gather.data;
    const int64_t indices = plan.steps[gather.indices].count;
    const int64_t index = At<int64_t>(gather.indices, i / inner % indices);
    if (index < -extent || index >= extent) fault = kIndexOutOfRange;
    if (fault == kNoFault) Take(array, (i / inner / indices * extent + (index + extent) % extent) * inner + i % inner);
  }

  void operator()(const Invert& invert) const {
    int32_t& place = At<int32_t>(id, i) = static_cast<int32_t>(plan.steps[invert.indices].count) - 1;
    while (place >= 0 && At<int64_t>(invert.indices, place) != i) --place;
  }

  void operator()(const Reduce& reduce) const {
    cpu::WithComputeType(step.type, [&]<class T>(T) {
      const auto [array, outer, extent, inner] = reduce.data;
      auto total = cpu::Formulas<T>::ReductionStart(reduce.op);
      for (int64_t row = 0; row < extent; ++row)
        total = cpu::Formulas<T>::ReductionStep(reduce.op, total,
                                                At<T>(array, (i / inner * extent + row) * inner + i % inner), &fault);
      At<T>(id, i) = static_cast<T>(total);
    });
  }

  void operator()(const MatMul& product) const {
    cpu::WithComputeType(step.type, [&]<class T>(T) {
      const auto [a, b, batch, m, k, n] = product;
      T sum = 0;
      for (int64_t j = 0; j < k; ++j) {
        sum = cpu::Formulas<T>::MultiplyAdd(sum, At<T>(a, (i / n * k + j) % plan.steps[a].count),
                                            At<T>(b, ((i / n / m * k + j) * n + i % n) % plan.steps[b].count));
      }
      At<T>(id, i) = sum;
    });
  }

  // Its operand is symmetric, so the upper half is all that is read.
  void operator()(const Factor& factor) const {
    using Formulas = cpu::QuantizationFormulas<1>;
    const int64_t row = i / factor.size % factor.size;
    const int64_t column = i % factor.size;
    const auto out = [&](int64_t y, int64_t x) { return At<float>(id, i + (y - row) * factor.size + x - column); };
    if (column < row) return;
    const float original = At<float>(factor.matrices, i);
    float sum = original;
    for (int64_t p = 0; p < row; ++p) sum = std::fma(-(out(p, row) * out(p, p)), out(p, column), sum);
    At<float>(id, i) = column == row ? Formulas::AtLeast(sum, Formulas::LeastPivot(original)) : sum / out(row, row);
  }

  void operator()(const Quantize& rows) const {
    using Formulas = cpu::QuantizationFormulas<1>;
    for (int64_t span = 0; i % rows.record_bytes() == 0 && span < rows.spans(); ++span) {
      Formulas::QuantizeSpan(Formulas::FormatOf(rows), span, 1,
                             &At<float>(rows.weights, i / rows.record_bytes() * rows.k), &At<float>(rows.importance, 0),
                             &At<uint8_t>(id, i));
    }
  }

  void operator()(const Pack& pack) const {
    const auto code = [&](int64_t place) {
      return place < plan.steps[pack.codes].count ? At<uint8_t>(pack.codes, place) % 16 : 0;
    };
    At<uint8_t>(id, i) = static_cast<uint8_t>(code(2 * i) + 16 * code(2 * i + 1));
  }

  const Plan& plan;
  const Step& step;
  std::vector<std::string>& arrays;
  StepId id;
  int64_t i;
  int& fault;
};

}  // namespace

Answers RunPlainly(const Plan& plan) {
  std::vector<std::string> arrays(plan.steps.size());
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    const Step& step = plan.steps[id];
    arrays[id].resize(step.bytes());
    int fault = kNoFault;
    for (int64_t i = 0; i < step.count; ++i) std::visit(Element{plan, step, arrays, id, i, fault}, step.primitive);
    if (fault != kNoFault) return std::unexpected(Failure::OfFault(static_cast<FaultCode>(fault), id));
  }
  std::vector<std::string> results;
  for (const StepId id : plan.results) results.push_back(std::move(arrays[id]));
  return results;
}

Answers RunOn(Backend& backend, const Plan& plan) {
  std::vector<std::string> results(plan.results.size());
  const auto sink = [&](size_t result, std::span<const std::byte> block) {
    results[result].append(reinterpret_cast<const char*>(block.data()), block.size());
    return true;
  };
  return backend.Run(plan, sink).transform([&] { return std::move(results); });
}

}  // namespace whittle::kernels::check
