// An operator's attributes as its row declares them, each with its kind and its default.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "core/ir/graph.h"

namespace whittle::ops {

struct AttributeDef {
  enum class Kind : uint8_t { kInt, kFlag, kFloat, kString, kInts, kFloats, kTensor, kSparseTensor, kGraph };

  // False for a value of another kind, and for a flag that is neither 0 nor 1, on which runtimes differ.
  bool Admits(const Attribute::Content& value) const;
  // A value of this kind with nothing in it.
  Attribute::Content Blank() const;

  std::string_view name;
  Kind kind = Kind::kInt;
  // The default of a list depends on a rank, so views supply it.
  float default_float = 0;
  int64_t default_int = 0;
  std::string_view default_string;
};

// For writing rows.
namespace attr {
using Kind = AttributeDef::Kind;
constexpr AttributeDef Int(std::string_view name, int64_t value = 0) { return {.name = name, .default_int = value}; }
constexpr AttributeDef Flag(std::string_view name, bool value = false) {
  return {.name = name, .kind = Kind::kFlag, .default_int = value ? 1 : 0};
}
constexpr AttributeDef Float(std::string_view name, float value = 0) {
  return {.name = name, .kind = Kind::kFloat, .default_float = value};
}
constexpr AttributeDef String(std::string_view name, std::string_view value = "") {
  return {.name = name, .kind = Kind::kString, .default_string = value};
}
constexpr AttributeDef Ints(std::string_view name) { return {.name = name, .kind = Kind::kInts}; }
constexpr AttributeDef Floats(std::string_view name) { return {.name = name, .kind = Kind::kFloats}; }
constexpr AttributeDef Tensor(std::string_view name) { return {.name = name, .kind = Kind::kTensor}; }
constexpr AttributeDef SparseTensor(std::string_view name) { return {.name = name, .kind = Kind::kSparseTensor}; }
constexpr AttributeDef Graph(std::string_view name) { return {.name = name, .kind = Kind::kGraph}; }
}  // namespace attr

// It holds its items in place, so that a row is a constant.
class AttributeDefs {
 public:
  constexpr AttributeDefs() = default;
  constexpr AttributeDefs(std::initializer_list<AttributeDef> defs) : count_(defs.size()) {
    std::ranges::copy(defs, defs_.begin());
  }

  const AttributeDef* begin() const { return defs_.data(); }
  const AttributeDef* end() const { return defs_.data() + count_; }
  // Null if there is none.
  const AttributeDef* Find(std::string_view name) const;

 private:
  static constexpr size_t kCapacity = 10;
  std::array<AttributeDef, kCapacity> defs_{};
  size_t count_ = 0;
};

// Reads a node's attributes, with the defaults of a row. That row must declare the name, with that kind.
class Attributes {
 public:
  explicit Attributes(const Node& node) : Attributes(node, node.op()) {}
  Attributes(const Node& node, Op row) : node_(&node), row_(row) {}

  int64_t Int(std::string_view name) const;
  bool Flag(std::string_view name) const { return Int(name) != 0; }
  float Float(std::string_view name) const;
  std::string_view String(std::string_view name) const;

 private:
  template <class T, class Fallback>
  Fallback Read(std::string_view name, Fallback AttributeDef::* fallback) const;

  const Node* node_;
  Op row_;
};

}  // namespace whittle::ops
