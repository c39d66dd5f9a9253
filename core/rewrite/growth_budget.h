#pragma once

#include <cstdint>
#include <limits>

#include "core/ir/model.h"

namespace whittle {

// Holds the passes to --max-growth. It counts in the bytes of Model::estimated_bytes().
class GrowthBudget {
 public:
  // The estimate can miss, so the passes get a little less than the limit.
  GrowthBudget(const Model& model, int64_t max_growth)
      : model_(model), max_bytes_(model.estimated_bytes() + max_growth - max_growth / 16) {}

  // A change that does not grow the model always fits.
  bool Fits(int64_t growth) const { return growth <= 0 || model_.estimated_bytes() + reserved_ + growth <= max_bytes_; }

  // For a change of size that is sure to come: a pending constant to be stored, or a function to be removed.
  void Reserve(int64_t growth) { reserved_ += growth; }
  // Once those changes are due.
  void Release() { reserved_ = 0; }

  // For growth that the user asked for by another flag. It may come to `file_bytes` in the file.
  void Exempt(int64_t growth, int64_t file_bytes) {
    if (max_bytes_ != kUnlimited) max_bytes_ += growth;
    exempt_file_bytes_ += file_bytes;
  }
  int64_t exempt_file_bytes() const { return exempt_file_bytes_; }

  void Lift() { max_bytes_ = kUnlimited; }

 private:
  static constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

  const Model& model_;
  int64_t max_bytes_;
  int64_t reserved_ = 0;
  int64_t exempt_file_bytes_ = 0;
};

}  // namespace whittle
