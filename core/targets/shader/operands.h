// Which constant operands of a node a shader takes as attributes.
#pragma once

#include <expected>
#include <string>
#include <string_view>
#include <vector>

#include "core/api/refusal.h"
#include "core/targets/shader/functions.h"

namespace whittle {

struct Lifting {
  std::string function_name;
  std::vector<LiftedOperand> operands;  // None if the node has no such operand.
};

// An error is the reason why the node must stay. With `is_plain` off, every attribute is a tensor.
std::expected<Lifting, Refusal> PlanLifting(const Node& node, bool is_plain);

}  // namespace whittle
