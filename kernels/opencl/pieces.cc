// Plans with an array that no buffer of the device can hold.

#include <algorithm>
#include <cstring>

#include "kernels/api/overloaded.h"
#include "kernels/cpu/arithmetic.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/opencl/device_run.h"

namespace whittle::kernels::opencl {
namespace {

// Rows of a matrix in the host's memory, which a plan sees as one array.
template <class Byte>
struct Window {
  // Calls move(place in the window, place in the block, length) for each run of a block of the array.
  template <class Move>
  void ForEachRun(int64_t offset, int64_t size, const Move& move) const {
    for (int64_t done = 0, length = 0; done < size; done += length) {
      const int64_t column = (offset + done) % row_bytes;
      length = std::min(row_bytes - column, size - done);
      move(start + (offset + done) / row_bytes * pitch_bytes + column, done, length);
    }
  }

  Byte* start;
  int64_t row_bytes;
  int64_t pitch_bytes;
};

template <class Byte>
Window<Byte> WindowOf(Byte* start, ScalarCode type, int64_t columns, int64_t pitch) {
  return {.start = start, .row_bytes = columns * ByteWidth(type), .pitch_bytes = pitch * ByteWidth(type)};
}

Step LoadOf(const std::byte* start, ScalarCode type, int64_t rows, int64_t columns, int64_t pitch) {
  const auto read = [window = WindowOf(start, type, columns, pitch)](int64_t offset, std::span<std::byte> block) {
    window.ForEachRun(offset, std::ssize(block), [&](const std::byte* from, int64_t at, int64_t length) {
      std::memcpy(&block[at], from, length);
    });
    return true;
  };
  return {.type = type, .count = rows * columns, .primitive = Load{read}};
}

Step LoadOf(const std::byte* start, ScalarCode type, int64_t count) { return LoadOf(start, type, 1, count, count); }
Step LoadOf(const float* start, int64_t count) {
  return LoadOf(reinterpret_cast<const std::byte*>(start), kF32, count);
}

// Whether the least part of a step that can be made by itself is too large.
bool Overflows(const Plan& plan, const Step& step, int64_t piece_elements, int64_t largest_bytes) {
  return std::visit(
      Overloaded{
          [&](const MatMul& product) { return product.k > piece_elements; },
          [&](const Factor& factor) { return factor.size * factor.size * ByteWidth(kF32) > largest_bytes; },
          [&](const Quantize& rows) {
            return rows.record_bytes() > piece_elements || plan.steps[rows.importance].bytes() > largest_bytes;
          },
          [](const auto&) { return false; },
      },
      step.primitive);
}

// Each block is a small plan of its own.
class DeviceArithmetic final : public cpu::Arithmetic {
 public:
  DeviceArithmetic(Session& session, int64_t piece_elements) : session_(session), piece_elements_(piece_elements) {}

  int64_t block_elements() const override { return piece_elements_; }

  FaultCode Map(MapCode op, const cpu::Operands& operands, const cpu::Block& block) override {
    std::vector<Step> steps;
    kernels::Map map{.op = op};
    for (const std::byte* operand : operands) {
      const bool is_new = steps.empty() || operand != operands.front();
      map.operands.push_back({.array = is_new ? steps.size() : 0, .axes = {{block.count, 1}}});
      if (is_new) steps.push_back(LoadOf(operand, block.type, block.count));
    }
    steps.push_back({block.type, block.count, map});
    return Run(std::move(steps), block.out, block.count, block.count);
  }

  FaultCode Cast(ScalarCode from, const std::byte* operand, const cpu::Block& block) override {
    return Run({LoadOf(operand, from, block.count), {block.type, block.count, kernels::Cast{0}}}, block.out,
               block.count, block.count);
  }

  // The totals so far are one more row of the items' own.
  FaultCode Reduce(MapCode op, const cpu::Items& items, std::byte* totals) override {
    const ScalarCode wide = cpu::WideType(items.type);
    const int64_t count = items.outer * items.inner;
    return Run({LoadOf(items.data, items.type, items.outer * items.extent, items.inner, items.pitch),
                {wide, count * items.extent, kernels::Cast{0}},
                {wide, count, kernels::Reduce{op, {1, items.outer, items.extent, items.inner}}},
                LoadOf(totals, wide, count),
                {wide, 2 * count, Join{1, {2, 3}}},
                {wide, count, kernels::Reduce{op, {4, 1, 2, count}}}},
               totals, count, count);
  }

  void MatMul(const cpu::Product& product) override {
    const int64_t width = ByteWidth(product.type);
    const int64_t side = piece_elements_ / std::max<int64_t>(product.k, 1);
    for (int64_t row = 0; row < product.rows; row += side) {
      for (int64_t column = 0; column < product.columns; column += side) {
        const int64_t m = std::min(side, product.rows - row);
        const int64_t n = std::min(side, product.columns - column);
        Run({LoadOf(product.a + row * product.k * width, product.type, m * product.k),
             LoadOf(product.b + column * width, product.type, product.k, n, product.pitch),
             {product.type, m * n, kernels::MatMul{0, 1, 1, m, product.k, n}}},
            product.out + (row * product.pitch + column) * width, n, product.pitch);
      }
    }
  }

  void Factor(const float* matrix, int64_t size, float* factor) override {
    Run({LoadOf(matrix, size * size), {kF32, size * size, kernels::Factor{0, 1, size}}},
        reinterpret_cast<std::byte*>(factor), size, size);
  }

  void Quantize(const kernels::Quantize& rows, const float* weights, const float* importance,
                std::byte* records) override {
    const int64_t record = rows.record_bytes();
    kernels::Quantize part = rows;
    part.weights = 0;
    part.importance = 1;
    for (int64_t row = 0; row < rows.rows; row += part.rows) {
      part.rows = std::min(piece_elements_ / record, rows.rows - row);
      Run({LoadOf(weights + row * rows.k, part.rows * rows.k),
           LoadOf(importance, rows.span == 0 ? rows.k : rows.spans() * rows.span * rows.span),
           {kU8, part.rows * record, part}},
          records + row * record, record, record);
    }
  }

  void Pack(const std::byte* codes, int64_t count, std::byte* out) override {
    const int64_t bytes = (count + 1) / 2;
    Run({LoadOf(codes, kU8, count), {kU8, bytes, kernels::Pack{0}}}, out, bytes, bytes);
  }

 private:
  // Puts the last step's array into rows of the host's memory.
  FaultCode Run(std::vector<Step> steps, std::byte* out, int64_t columns, int64_t pitch) {
    const Window<std::byte> window = WindowOf(out, steps.back().type, columns, pitch);
    int64_t offset = 0;
    const auto sink = [&](size_t /*result*/, std::span<const std::byte> block) {
      window.ForEachRun(offset, std::ssize(block),
                        [&](std::byte* to, int64_t at, int64_t length) { std::memcpy(to, &block[at], length); });
      offset += std::ssize(block);
      return true;
    };
    const StepId last = steps.size() - 1;
    const auto ran = RunWhole(session_, {.steps = std::move(steps), .results = {last}}, sink);
    return ran ? kNoFault : ran.error().fault;
  }

  Session& session_;
  int64_t piece_elements_;
};

}  // namespace

std::expected<void, Failure> RunInPieces(Session& session, const Plan& plan, const Sink& sink) {
  // Larger pieces would gain nothing, and the host has some of them for each step of a chain.
  constexpr int64_t kMaxElements = int64_t{1} << 24;
  // A reduction holds two rows of the widest type in one buffer.
  const int64_t piece_elements = std::clamp<int64_t>(session.largest_bytes() / 16, 1, kMaxElements);
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    if (Overflows(plan, plan.steps[id], piece_elements, session.largest_bytes())) {
      return std::unexpected(
          Failure{.kind = Failure::Kind::kTooLarge,
                  .step = id,
                  .message = "one of its rows is too long for the device's buffers; use --device cpu"});
    }
  }
  DeviceArithmetic arithmetic(session, piece_elements);
  return RunInBlocks(plan, sink, arithmetic);
}

}  // namespace whittle::kernels::opencl
