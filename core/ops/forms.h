// ONNX Runtime has bugs, and one that is folded becomes part of the model for every runtime. So a node is handed to it
// only if a test has seen it agree with ONNX's reference evaluator on each word of its form, and on each pair of its
// attributes.
#pragma once

#include <set>
#include <string>

#include "core/base/error.h"
#include "core/ir/graph.h"
#include "core/ops/schemas.h"

namespace whittle::ops {

// What can take a kernel down another path. docs/extending.md lists the words.
struct Form {
  std::string op_type;  // With its domain in front, unless that is the standard one.
  std::set<std::string> words;
};

// An operand whose contents are not at hand, as in a body, is taken to hold anything.
Result<Form> FormOf(const Node& node, const Schemas& schemas);

bool IsTrusted(const Form& form);

}  // namespace whittle::ops
