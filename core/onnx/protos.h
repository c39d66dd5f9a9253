// Conversions between the IR's small parts and ONNX's messages.
#pragma once

#include <onnx/onnx_pb.h>

#include <functional>
#include <string>

#include "core/ir/graph.h"

namespace whittle {

// `symbol_named` gives the size for a dim_param.
Type ReadType(const onnx::TypeProto& proto, const std::function<Dim(const std::string&)>& symbol_named);

// `name_of` gives the dim_param for a size that is no number, or nothing to leave it blank.
void WriteType(const Type& type, const std::function<std::string(const Dim&)>& name_of, onnx::TypeProto& proto);

// Moves a number, a string or a list of numbers out of an attribute. Any other kind stays, and gives no value.
Attribute::Content TakePlainContent(onnx::AttributeProto& proto);

// All of an attribute but the tensors and graphs in it, which are written without being copied.
void WriteAttributeHead(const Attribute& attribute, onnx::AttributeProto& proto);

// All of a tensor but its name, its raw bytes and its extras.
void WriteTensorHead(const Tensor& tensor, onnx::TensorProto& proto);

// The standard domain has two spellings. The IR uses the empty one.
inline std::string ShortDomain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

}  // namespace whittle
