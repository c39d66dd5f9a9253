// The sizes with which the same kernels suit one kind of device or another. All are powers of two.
#pragma once

#include <cstdint>

namespace whittle::kernels {

struct Tuning {
  // Neighbouring work-items take neighbouring vectors, which a GPU reads as one.
  static constexpr Tuning ForGpu() { return {}; }
  // A work-item is a turn of a loop there, so it needs whole vector registers and long runs to itself.
  static constexpr Tuning ForCpu() {
    return {.vector = 16,
            .max_lanes = 1,
            .busy_items = 1 << 13,
            .tile = 64,
            .tile_rows_at_once = 64,
            .product = {.group_across = 8, .group_down = 16, .rows = 8, .vectors = 2, .depth = 128},
            .search = {.lanes = 32, .group = 1},
            .factor_group = 1};
  }

  int group = 256;               // Work-items in a group.
  int vector = 4;                // Elements that a work-item loads at once.
  int max_lanes = 256;           // Work-items that share one sum.
  int64_t busy_items = 1 << 18;  // Work-items that keep the whole device busy.
  int tile = 32;                 // The side of a transposed square.
  int tile_rows_at_once = 8;

  // Each work-item of a matrix product holds `rows` by `vectors` vectors of sums in registers.
  struct Product {
    int group_across = 16;
    int group_down = 16;
    int rows = 8;
    int vectors = 2;
    int depth = 16;  // Of the tiles in local memory.
  } product;

  // A work-item of a search takes `lanes` rows side by side.
  struct Search {
    int lanes = 1;
    int group = 64;
  } search;
  int factor_group = 256;

  // A chain's own kernel takes up to a second to build, so smaller arrays go step by step through general ones.
  int64_t min_chain_elements = 1 << 16;
};

}  // namespace whittle::kernels
