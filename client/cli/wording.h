// The words and figures that the screens and the HTML report share.
#pragma once

#include <string>
#include <vector>

#include "whittle/v1/report.pb.h"

namespace whittle::cli {

inline constexpr size_t kMaxMessageLength = 2048;

// As in "12.5 ms" and "3.20 s".
std::string FormatSeconds(double seconds);
// As in "-12.5%". Empty for no change.
std::string FormatChange(int64_t before, int64_t after);
// As in "1.2e-05" and "0".
std::string FormatError(double error);

int64_t TotalBytes(const v1::ModelSummary& model);

// As in "passed" and "not checked".
std::string VerdictWord(v1::Verdict verdict);
// As in "rtol 0.0001, atol 3.2e-05", or "none" for an output that must be equal.
std::string ToleranceOf(const v1::OutputCheck& check);
// As in "float16".
std::string TypeName(v1::Dtype dtype);
// As in "relative" and "99.5% agree".
std::string MetricOf(const v1::OutputError& output);
// As in "on 2 sets of made-up inputs, with every value rounded".
std::string ConditionsOf(const v1::Accuracy& accuracy);
// As in "Converted 410 of 512 nodes to float16, ...".
std::string Sentence(const v1::Conversion& conversion, v1::Dtype dtype);
// As in "Quantized 38 of 40 weights, 33 to 4 bits and 5 to 8: 86.2 MiB became 13.2 MiB".
std::string Sentence(const v1::Quantization& quantization);
// As in "1 copy is no longer stored, and 9 inputs are smoothed". Empty if nothing was done besides.
std::string MeasuresOf(const v1::Quantization& quantization);
// The error of the first output, as in "0.21". "-" for a lossless result.
std::string MainErrorOf(const v1::Summary& summary);
// The summary itself, or those of its variants.
std::vector<const v1::Summary*> ResultsOf(const v1::Summary& summary);

// Regions that are kept for the same reasons, as one.
struct RegionKind {
  std::string reasons;
  std::string example_node;
  int regions = 0;
  int nodes = 0;
  int products = 0;
  double largest = 0;
};
// The one with the most nodes first.
std::vector<RegionKind> KindsOfRegions(const v1::Conversion& conversion);

// As in "output 'y' is now float[1,3], and was float[N,3]".
std::string Sentence(const v1::InterfaceChange& change);
// As in "optimized" and "failed".
std::string OutcomeOf(const v1::Summary& summary);

struct OpChange {
  std::string name;
  int before = 0;
  int after = 0;
};

// Every operator of either model, those that changed most first. Past `most` rows, the last stands for the rest.
std::vector<OpChange> OpChanges(const v1::Summary& summary, size_t max, bool lists_unchanged);

}  // namespace whittle::cli
