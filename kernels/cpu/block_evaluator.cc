#include "kernels/cpu/block_evaluator.h"

#include <cstring>

#include "kernels/cpu/schedule.h"

namespace whittle::kernels::cpu {

void BlockEvaluator::PullInto(StepId id, int64_t first, int64_t count, std::byte* out) {
  const std::byte* block = Pull(id, first, count, out);
  if (block != out) std::memcpy(out, block, count * ByteWidth(plan_.steps[id].type));
}

std::byte* BlockEvaluator::Borrow(int64_t count, ScalarCode type) {
  if (borrowed_ == scratch_.size()) scratch_.emplace_back();
  Buffer& buffer = scratch_[borrowed_++];
  if (buffer.size() < count * ByteWidth(type)) buffer = Buffer(count * ByteWidth(type));
  return buffer.data();
}

const std::byte* BlockEvaluator::Pull(StepId id, int64_t first, int64_t count, std::byte* room) {
  const Step& step = plan_.steps[id];
  if (resident_[id] != nullptr) return resident_[id] + first * ByteWidth(step.type);
  if (stop_token_.stop_requested()) {
    failure_ = {.kind = Failure::Kind::kHost, .step = id};
    return room;
  }
  const size_t borrowed = borrowed_;
  const Block block{.type = step.type, .first = first, .count = count, .out = room};
  const FaultCode fault =
      std::visit([&](const auto& primitive) { return Compute(id, primitive, block); }, step.primitive);
  if (fault != kNoFault && !failure_) failure_ = Failure::OfFault(fault, id);
  borrowed_ = borrowed;
  return room;
}

const std::byte* BlockEvaluator::PullView(const View& view, const Block& room) {
  if (view.is_contiguous()) return Pull(view.array, view.offset + room.first, room.count, room.out);
  if (IsTransposition(view)) {
    PullTransposed(view, room);
  } else if (resident_[view.array] != nullptr) {
    CopyBlock(view, resident_[view.array], room);
  } else {
    ForEachRectangle(room, 1, view.axes.back().size, [&](const Rectangle& run) {
      PullInto(view.array, RowStart(view, run.row) + run.column, run.columns, room.at(run.done));
    });
  }
  return room.out;
}

// Strips of the source pass through a padded tile: rows that are a power of two apart would evict each other.
void BlockEvaluator::PullTransposed(const View& view, const Block& block) {
  constexpr int64_t kStrips = 64;
  constexpr int64_t kMaxStripLength = 1024;
  const Axis& across = view.axes.back();
  const int64_t width = ByteWidth(block.type);
  const int64_t pitch = kMaxStripLength + 64 / width;
  std::byte* staging = Borrow(kStrips * pitch, block.type);
  ForEachRectangle(block, view.axes.end()[-2].size, across.size, [&](const Rectangle& part) {
    const int64_t start = RowStart(view, part.row) + part.column * across.stride;
    for (int64_t column = 0; column < part.columns; column += kStrips) {
      for (int64_t row = 0; row < part.rows; row += kMaxStripLength) {
        const Tile tile{.type = block.type,
                        .in = staging,
                        .in_pitch = pitch,
                        .out = block.at(part.done + row * across.size + column),
                        .out_pitch = across.size,
                        .rows = std::min(kStrips, part.columns - column),
                        .columns = std::min(kMaxStripLength, part.rows - row)};
        for (int64_t strip = 0; strip < tile.rows; ++strip)
          PullInto(view.array, start + (column + strip) * across.stride + row, tile.columns,
                   staging + strip * pitch * width);
        TransposeTile(tile);
      }
    }
  });
}

std::span<const int64_t> BlockEvaluator::Indices(StepId id) const {
  return {As<int64_t>(resident_[id]), static_cast<size_t>(plan_.steps[id].count)};
}

FaultCode BlockEvaluator::Compute(StepId id, const Load& load, const Block& block) {
  const int64_t width = ByteWidth(block.type);
  if (!failure_ && !load.read(block.first * width, {block.out, static_cast<size_t>(block.count * width)}))
    failure_ = {.kind = Failure::Kind::kHost, .step = id};
  return kNoFault;
}

FaultCode BlockEvaluator::Compute(StepId /*id*/, const Map& map, const Block& block) {
  Operands operands{};
  for (size_t i = 0; i < operands.size(); ++i) {
    Block room = block;
    if (i < map.operands.size()) room.out = Borrow(block.count, block.type);
    operands.at(i) = i < map.operands.size() ? PullView(map.operands[i], room) : operands.front();
  }
  return failure_ ? kNoFault : arithmetic_.Map(map.op, operands, block);
}

FaultCode BlockEvaluator::Compute(StepId /*id*/, const Cast& cast, const Block& block) {
  const ScalarCode from = plan_.steps[cast.from].type;
  const std::byte* operand = Pull(cast.from, block.first, block.count, Borrow(block.count, from));
  return failure_ ? kNoFault : arithmetic_.Cast(from, operand, block);
}

FaultCode BlockEvaluator::Compute(StepId /*id*/, const Copy& copy, const Block& block) {
  const std::byte* pulled = PullView(copy.from, block);
  if (pulled != block.out) std::memcpy(block.out, pulled, block.count * ByteWidth(block.type));
  return kNoFault;
}

FaultCode BlockEvaluator::Compute(StepId id, const Join& join, const Block& block) {
  const int64_t row_width = plan_.steps[id].count / join.rows;
  const int64_t end = block.first + block.count;
  for (int64_t row = block.first / row_width, start = row * row_width; start < end; ++row) {
    for (const StepId part : join.parts) {
      const int64_t part_width = plan_.steps[part].count / join.rows;
      const int64_t from = std::max(start, block.first);
      const int64_t to = std::min(start + part_width, end);
      if (from < to) PullInto(part, row * part_width + from - start, to - from, block.at(from - block.first));
      start += part_width;
    }
  }
  return kNoFault;
}

FaultCode BlockEvaluator::Compute(StepId /*id*/, const Gather& gather, const Block& block) {
  const std::span<const int64_t> indices = Indices(gather.indices);
  const Slab& slab = gather.data;
  FaultCode fault = kNoFault;
  ForEachRectangle(block, 1, slab.inner, [&](const Rectangle& run) {
    const int64_t index = indices[run.row % std::ssize(indices)];
    if (index < -slab.extent || index >= slab.extent) {
      fault = kIndexOutOfRange;
      return;
    }
    const int64_t row = run.row / std::ssize(indices) * slab.extent + (index < 0 ? index + slab.extent : index);
    PullInto(slab.array, row * slab.inner + run.column, run.columns, block.at(run.done));
  });
  return fault;
}

FaultCode BlockEvaluator::Compute(StepId /*id*/, const Invert& invert, const Block& block) {
  InvertBlock(Indices(invert.indices), block);
  return kNoFault;
}

// Takes in the items of a rectangle of results, as many at a time as lie together and fit the room.
FaultCode BlockEvaluator::ReducePart(const Reduce& reduce, const Rectangle& part, const Block& totals,
                                     const Block& room) {
  const Slab& slab = reduce.data;
  const bool has_rows_at_hand = part.columns == slab.inner || resident_[slab.array] != nullptr;
  const int64_t rows = has_rows_at_hand ? std::min(room.count / part.columns, slab.extent) : 1;
  const int64_t groups = part.columns == slab.inner && rows == slab.extent ? room.count / (rows * slab.inner) : 1;
  for (int64_t group = 0; group < part.rows; group += groups) {
    for (int64_t row = 0; row < slab.extent; row += rows) {
      Items items{.type = room.type,
                  .outer = std::min(groups, part.rows - group),
                  .extent = std::min(rows, slab.extent - row),
                  .inner = part.columns,
                  .pitch = slab.inner};
      const int64_t first = ((part.row + group) * slab.extent + row) * slab.inner + part.column;
      items.data = Pull(slab.array, first, items.outer * items.extent * items.inner, room.out);
      if (failure_) return kNoFault;
      const FaultCode fault = arithmetic_.Reduce(reduce.op, items, totals.at(part.done + group * slab.inner));
      if (fault != kNoFault) return fault;
    }
  }
  return kNoFault;
}

FaultCode BlockEvaluator::Compute(StepId /*id*/, const Reduce& reduce, const Block& block) {
  constexpr int64_t kUsualItems = int64_t{1} << 15;
  const Slab& slab = reduce.data;
  const int64_t max_items = arithmetic_.block_elements() > 0 ? arithmetic_.block_elements() : kUsualItems;
  const int64_t room_count = std::max(block.count, std::min(max_items, plan_.steps[slab.array].count));
  const Block room{.type = block.type, .count = room_count, .out = Borrow(room_count, block.type)};
  const Block totals{
      .type = WideType(block.type), .count = block.count, .out = Borrow(block.count, WideType(block.type))};
  StartTotals(reduce.op, totals);
  FaultCode fault = kNoFault;
  ForEachRectangle(block, slab.outer, slab.inner, [&](const Rectangle& part) {
    if (fault == kNoFault && slab.extent > 0) fault = ReducePart(reduce, part, totals, room);
  });
  return fault != kNoFault ? fault : CastBlock(totals.type, totals.out, block);
}

FaultCode BlockEvaluator::Compute(StepId /*id*/, const MatMul& product, const Block& block) {
  const int64_t width = ByteWidth(block.type);
  const bool shares_a = plan_.steps[product.a].count == product.m * product.k;
  const bool shares_b = plan_.steps[product.b].count == product.k * product.n;
  ForEachRectangle(block, product.m, product.n, [&](const Rectangle& part) {
    const int64_t b_matrix = shares_b ? 0 : part.row / product.m;
    arithmetic_.MatMul({.type = block.type,
                        .a = resident_[product.a] + (shares_a ? part.row % product.m : part.row) * product.k * width,
                        .b = resident_[product.b] + (b_matrix * product.k * product.n + part.column) * width,
                        .out = block.at(part.done),
                        .rows = part.rows,
                        .k = product.k,
                        .columns = part.columns,
                        .pitch = product.n});
  });
  return kNoFault;
}

template <class Make>
void BlockEvaluator::InWholeUnits(const Block& block, int64_t unit, const Make& make) {
  if (block.count == 0) return;
  const int64_t first = block.first / unit;
  const int64_t units = (block.first + block.count - 1) / unit + 1 - first;
  std::byte* out = units * unit == block.count ? block.out : Borrow(units * unit, block.type);
  make(first, units, out);
  const int64_t width = ByteWidth(block.type);
  if (out != block.out) std::memcpy(block.out, out + (block.first - first * unit) * width, block.count * width);
}

FaultCode BlockEvaluator::Compute(StepId /*id*/, const Factor& factor, const Block& block) {
  const int64_t elements = factor.size * factor.size;
  InWholeUnits(block, elements, [&](int64_t first, int64_t count, std::byte* out) {
    std::byte* room = Borrow(elements, kF32);
    for (int64_t i = 0; i < count && !failure_; ++i) {
      const std::byte* matrix = Pull(factor.matrices, (first + i) * elements, elements, room);
      if (!failure_) arithmetic_.Factor(As<float>(matrix), factor.size, As<float>(out) + i * elements);
    }
  });
  return kNoFault;
}

FaultCode BlockEvaluator::Compute(StepId /*id*/, const Quantize& quantize, const Block& block) {
  InWholeUnits(block, quantize.record_bytes(), [&](int64_t first, int64_t count, std::byte* out) {
    Quantize part = quantize;
    part.rows = count;
    const std::byte* weights = Pull(part.weights, first * part.k, count * part.k, Borrow(count * part.k, kF32));
    if (!failure_) arithmetic_.Quantize(part, As<float>(weights), As<float>(resident_[part.importance]), out);
  });
  return kNoFault;
}

FaultCode BlockEvaluator::Compute(StepId /*id*/, const Pack& pack, const Block& block) {
  const int64_t count = std::min(2 * block.count, plan_.steps[pack.codes].count - 2 * block.first);
  const std::byte* codes = Pull(pack.codes, 2 * block.first, count, Borrow(count, kU8));
  if (!failure_) arithmetic_.Pack(codes, count, block.out);
  return kNoFault;
}

}  // namespace whittle::kernels::cpu
