// How far two outputs lie apart, and how far they may.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "core/ir/model.h"
#include "core/runtime/types.h"

namespace whittle::verify {

using runtime::OutputValue;

// An element may be off by absolute + relative * |the original's element|.
struct Tolerance {
  double relative = 0;
  // If not given, `relative` times the output's typical magnitude, since elements near zero are differences of
  // typical ones.
  std::optional<double> absolute;
  // How far `relative` may be widened for a model that amplifies rounding.
  double widest = 0;
  // Whether it holds for 8-bit integers too, which are then off by one at least.
  bool is_quantized = false;
};

// It follows the coarsest type in which the model computes. The model's facts must have been inferred.
Tolerance UsualTolerance(const Model& model);

// Of its inputs, its outputs and the results of its nodes.
std::set<DType> TypesIn(const Model& model);

// In subgraphs and functions too.
std::vector<const Node*> NodesEverywhere(const Model& model);

struct Deviation {
  // As a multiple of the tolerance, at the worst element. Infinite for what no tolerance covers.
  double excess = 0;
  // The share of the elements that are past the tolerance. Infinite for another type or rank, which no rounding
  // explains.
  double share_off = 0;
  double largest_error = 0;
  // Zero for integers, which must be equal.
  double relative_tolerance = 0;
  double absolute_tolerance = 0;
  // About the worst element, as in "[0,3] is 1.5, not 1.25".
  std::string remark;
};

Deviation Compare(const OutputValue& wanted, const OutputValue& got, const Tolerance& tolerance);

// The worse of the two, with the larger of their errors.
Deviation Worse(Deviation a, Deviation b);

bool AreIdentical(const OutputValue& a, const OutputValue& b);
bool IsAllNaN(const OutputValue& output_value);
bool IsEmpty(const OutputValue& output_value);

}  // namespace whittle::verify
