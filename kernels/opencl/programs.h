// The source of each kernel, for given types and a device's tuning.
#pragma once

#include <string>

#include "kernels/api/plan.h"
#include "kernels/opencl/tuning.h"

namespace whittle::kernels::opencl {

struct Program {
  std::string entry_point;
  std::string source;
  int group_size = 0;
};

// An element's type in OpenCL C. Float16 values are held as their bits.
std::string TypeName(ScalarCode type);
// The formulas of a compute type, whose functions have `suffix` after their names.
std::string FormulasFor(ScalarCode type, const std::string& suffix);

class Programs {
 public:
  explicit Programs(const Tuning& tuning) : tuning_(tuning) {}

  const Tuning& tuning() const { return tuning_; }

  // Any kernel, after the prelude.
  Program Of(std::string entry_point, const std::string& source, int group_size) const;

  Program Map(ScalarCode type) const;
  Program Cast() const;
  // One of move.cl.
  Program Move(std::string entry_point, ScalarCode type) const;
  Program Transpose(ScalarCode type) const;
  Program Reduce(std::string entry_point, MapCode op, ScalarCode in, ScalarCode out) const;
  Program MatMul(ScalarCode type, int64_t k) const;
  Program Factor() const;
  Program Quantize(const kernels::Quantize& format) const;

 private:
  Tuning tuning_;
};

}  // namespace whittle::kernels::opencl
