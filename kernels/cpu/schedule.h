// Decides which arrays of a plan are held whole. All others are made a block at a time, as their reader pulls them.
#pragma once

#include <optional>
#include <vector>

#include "kernels/api/plan.h"

namespace whittle::kernels::cpu {

// Blocks of this many elements stay in the first-level cache from one step to the next.
inline constexpr int64_t kBlockElements = int64_t{1} << 11;

struct Schedule {
  int readers = 0;
  int pull_depth = 0;
  bool is_resident = false;        // Computed whole at its turn, and not pulled by its reader.
  bool is_read_in_strips = false;  // Its reader jumps about, and takes some hundred elements each time.
  bool makes_whole_units = false;  // Part of a block costs as much as all of it.
  StepId last_read = 0;            // The last turn at which it is read.
  std::optional<size_t> result;

  // These two count the operands that it pulls too.
  int64_t block_elements = kBlockElements;
  double work = 0;
};

// Without `computes_strips`, only a Load is read in strips: a device would need a launch for each.
std::vector<Schedule> MakeSchedule(const Plan& plan, bool computes_strips);

// True if the view swaps the last two axes of matrices that are worth moving in tiles.
bool IsTransposition(const View& view);

}  // namespace whittle::kernels::cpu
