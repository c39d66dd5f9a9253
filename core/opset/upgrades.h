// How each standard operator is upgraded when its definition changes.
#pragma once

#include <cstdint>
#include <expected>
#include <string_view>

#include "core/ir/model.h"

namespace whittle {

// Up to this opset, ONNX had experimental operators. It has since dropped their schemas, and runtimes have kept them.
inline constexpr int64_t kExperimentsEnd = 10;
// For an operator that has no schema at this opset.
bool IsExperimental(std::string_view op_type, int64_t opset);

// Takes a node to the definition of its operator that came in at `version`, from the one just before. New nodes
// are written for `final_opset`. An error says why it cannot be done.
std::expected<void, std::string_view> StepTo(Model& model, const Node& node, int64_t version, int64_t final_opset);

}  // namespace whittle
