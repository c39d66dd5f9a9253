// The operators that whittle-runtime adds to ONNX Runtime, with which a model is measured while it runs.
#pragma once

#include <array>
#include <cstdint>

#include "core/tensor/magnitudes.h"

namespace whittle::runtime {

inline constexpr const char* kMeasuringDomain = "whittle.measuring";

// Probe(x) notes the magnitudes of a tensor of floats under the number `probe`, and gives it rounded to the element
// type `rounding`. Any other tensor passes through.
inline constexpr const char* kProbe = "Probe";

// Tap(x) gives a tensor of floats unchanged, and sends up to kMaxTappedRows of its rows, evenly spread, to the process
// that asked for the run, under the number `tap`. A row runs along the last axis.
inline constexpr const char* kTap = "Tap";
inline constexpr int64_t kMaxTappedRows = 1024;

// RoundBlocks(x) rounds each `block` floats of a row to 8 bits, as MatMulNBits does at accuracy level 4. It does so
// only with weights that it has packed beforehand, and a fetched weight is none of those.
inline constexpr const char* kRoundBlocks = "RoundBlocks";

// A Fetch(after) reads a weight of the element type `stored` and of that `shape`, from the `offset` in the file of
// the number `file`. It ignores its operand, which only keeps the weight out of memory until that value is there.
struct Fetch {
  const char* op_type;
  DType gives;
};
inline constexpr auto kFetches = std::to_array<Fetch>({{"FetchFloat", DType::kFloat},
                                                       {"FetchInt8", DType::kInt8},
                                                       {"FetchUint8", DType::kUint8},
                                                       {"FetchInt4", DType::kInt4},
                                                       {"FetchUint4", DType::kUint4}});

// What one probe has seen, in all runs so far.
struct Reading {
  Magnitudes magnitudes;  // Before rounding.
  // Among the probes at which a finite number was rounded to infinity, this one's place in time, from 1. Otherwise 0.
  int64_t overflow_order = 0;
};

}  // namespace whittle::runtime
