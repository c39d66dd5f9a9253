#include "core/ir/print.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "core/base/text.h"

namespace whittle {
namespace {

constexpr int64_t kMaxElementsShown = 32;

template <class Range, class Render>
std::string Listed(const Range& items, const Render& render) {
  std::vector<std::string> texts;
  for (const auto& item : items) texts.push_back(render(item));
  return fmt::to_string(fmt::join(texts, ", "));
}

std::string ElementsOf(const Tensor& tensor) {
  if (tensor.count() > kMaxElementsShown || tensor.bytes().file() != nullptr) return "...";
  if (const auto ints = tensor.AsInts()) return fmt::to_string(fmt::join(*ints, ", "));
  if (const auto doubles = tensor.AsDoubles()) return fmt::format("{:.7g}", fmt::join(*doubles, ", "));
  if (tensor.dtype() == DType::kString) return Listed(tensor.strings(), Quoted);
  return fmt::format("0x{:02x}", fmt::join(std::as_bytes(std::span(tensor.bytes().view())), ""));
}

class Printer {
 public:
  explicit Printer(PrintStyle style) : style_(style) {}

  std::string Show(const Graph* graph) {
    std::string text = "(" + Listed(graph->inputs(), [&](const Value* input) { return Definition(input); }) + ") {\n";
    indent_ += "  ";
    for (const Node& node : graph->nodes()) text += Line(node);
    text += indent_ + "return " + Operands(graph->return_node()) + "\n";
    indent_.resize(indent_.size() - 2);
    return text + indent_ + "}";
  }

 private:
  static std::string Show(std::monostate /*unmodelled*/) { return "..."; }
  static std::string Show(int64_t value) { return fmt::to_string(value); }
  static std::string Show(float value) { return fmt::to_string(value); }
  static std::string Show(const std::string& value) { return Quoted(value); }
  static std::string Show(const SparseTensor& value) { return "sparse" + ToString(ShapeOf(value.shape)); }
  static std::string Show(const Tensor& value) { return Type::Of(value).ToString() + "{" + ElementsOf(value) + "}"; }

  template <class T>
  std::string Show(const std::vector<T>& items) {
    return "[" + Listed(items, [&](const T& item) { return this->Show(item); }) + "]";
  }

  std::string NameOf(const Value& value) {
    if (style_ == PrintStyle::kNamed) return Printable(value.name());
    return fmt::format("%{}", numbers_.emplace(value.id(), numbers_.size()).first->second);
  }

  std::string Definition(const Value* value) {
    if (value == nullptr) return "_";
    return style_ == PrintStyle::kNamed ? NameOf(*value) + ": " + Printable(value->type().ToString()) : NameOf(*value);
  }

  std::string Operands(const Node& node) {
    return Listed(node.inputs(), [&](const Value* value) -> std::string {
      if (value == nullptr) return "_";
      if (value->role() != Value::Role::kConstant) return NameOf(*value);
      return (style_ == PrintStyle::kNamed ? NameOf(*value) + ": " : "") + Show(*value->contents());
    });
  }

  std::string Attributes(const Node& node) {
    std::vector<Attribute> attributes = node.operation().attributes;
    if (attributes.empty()) return "";
    std::ranges::sort(attributes, {}, &Attribute::name);
    const auto render = [&](const Attribute& attribute) {
      return Printable(attribute.name) + " = " +
             std::visit([&](const auto& value) { return this->Show(value); }, attribute.value);
    };
    return " <" + Listed(attributes, render) + ">";
  }

  std::string Line(const Node& node) {
    const std::string& domain = node.operation().domain;
    const std::string outputs = Listed(node.outputs(), [&](const Value* output) { return Definition(output); });
    const std::string operands = Operands(node);
    return fmt::format("{}{} = {}({}){}\n", indent_, outputs,
                       Printable(domain.empty() ? node.op_type() : domain + "." + node.op_type()), operands,
                       Attributes(node));
  }

  PrintStyle style_;
  std::string indent_;
  std::unordered_map<size_t, size_t> numbers_;
};

}  // namespace

std::string Print(const Graph& graph, PrintStyle style) { return Printer(style).Show(&graph) + "\n"; }

}  // namespace whittle
