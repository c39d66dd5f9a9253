#include "tests/property/graph_text.h"

namespace whittle::test {

std::string GraphText::Node(std::string_view op, const Names& inputs, const std::string& attributes) {
  std::string name = NewName();
  body_ += fmt::format("{} = {} {} ({})\n", name, op, attributes.empty() ? "" : "<" + attributes + ">",
                       fmt::join(inputs, ", "));
  return name;
}

std::string GraphText::WithAxes(std::string_view op, const std::string& x, const Ints& axes, int64_t since,
                                const std::string& more) {
  if (opset_ >= since) return Node(op, {x, List(axes)}, more);
  return Node(op, {x}, fmt::format("axes = {}{}{}", axes, more.empty() ? "" : ", ", more));
}

std::string GraphText::Store(const std::string& type, const std::string& values) {
  if (has_constant_nodes_) return Node("Constant", {}, fmt::format("value = {} {{{}}}", type, values));
  std::string name = NewName();
  constants_.push_back(fmt::format("{} {} = {{{}}}", type, name, values));
  return name;
}

std::string GraphText::Finish(const Names& inputs, int64_t ir_version) const {
  return fmt::format("<ir_version: {}, opset_import: [\"\" : {}]>\ng ({}) => ({}) <{}> {{\n{}}}", ir_version, opset_,
                     fmt::join(inputs, ", "), fmt::join(outputs_, ", "), fmt::join(constants_, ", "), body_);
}

}  // namespace whittle::test
