#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/ops/schemas.h"

namespace onnx {
class OpSchema;
}

namespace whittle {

// The schemas of libonnx, each built when it is first asked for.
class OnnxSchemas final : public ops::Schemas {
 public:
  bool IsStandard(const Node& node) const override;
  int64_t SinceVersion(const std::string& domain, const std::string& op_type, int64_t opset) const override;
  bool AllowsTypes(const Node& node) const override;
  bool AllowsOperand(const std::string& op_type, int64_t opset, const Type& type) const override;
  bool AllowsAt(const Node& node, int64_t opset, Side side, size_t slot, DType dtype) const override;
  bool IsDeprecated(const std::string& op_type, int64_t opset) const override;
  std::vector<Type> Infer(const Node& node) const override;

 private:
  const onnx::OpSchema* Find(const std::string& domain, const std::string& op_type, int64_t opset) const;
  const onnx::OpSchema* SchemaOf(const Node& node) const;

  // Of the standard domain, by operator and opset. Null where there is none.
  mutable std::map<std::pair<std::string, int64_t>, std::shared_ptr<const onnx::OpSchema>> built_;
};

}  // namespace whittle
