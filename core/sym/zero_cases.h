#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/sym/dim.h"

namespace whittle {

// The ways in which some of a set of sizes can be zero. Reshape gives a zero a meaning of its own, so a claim
// about it must be checked in each. The cases cover all that can happen, and may include some that cannot.
class ZeroCases {
 public:
  ZeroCases(std::span<const Dim> some, std::span<const Dim> more);

  // True if `holds` does in every case. False too if there are too many to try.
  bool Always(const std::function<bool()>& holds);
  // In the case being tried, for one of the sizes given at the start.
  bool IsZero(const Dim& size) const;
  bool AnyIsZero(std::span<const Dim> sizes) const;

 private:
  void Add(const Dim& size);
  bool IsSetToZero(const Dim& variable) const;

  std::vector<Dim> variables_;
  uint64_t zeros_ = 0;  // One bit for each variable.
  bool has_unknown_ = false;
};

// True if one of `consequences` is zero whenever `size` is.
bool ZeroImplies(const Dim& size, std::span<const Dim> consequences);

}  // namespace whittle
