#pragma once

#include <fmt/ranges.h>

#include <initializer_list>
#include <random>
#include <string>
#include <vector>

#include "core/tensor/tensor.h"

namespace whittle::test {

// Seeded choices, and the text of a graph as it grows.
class GraphText {
 protected:
  using Names = std::vector<std::string>;

  GraphText(unsigned seed, std::initializer_list<int64_t> opsets) : random_(seed), opset_(OneOf(opsets)) {}

  int64_t Between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }

  template <class T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }

  std::string NewName() { return fmt::format("v{}", names_++); }
  std::string Node(std::string_view op, const Names& inputs, const std::string& attributes = "");
  // For an operator whose list became an input at some opset.
  std::string WithAxes(std::string_view op, const std::string& x, const Ints& axes, int64_t since,
                       const std::string& more = "");

  template <class T>
  std::string Constant(std::string_view type, const Ints& shape, const std::vector<T>& values) {
    return Store(fmt::format("{}{}", type, shape.empty() ? "" : fmt::to_string(shape)),
                 fmt::to_string(fmt::join(values, ",")));
  }
  std::string List(const Ints& values) { return Constant("int64", {std::ssize(values)}, values); }

  std::string Finish(const Names& inputs, int64_t ir_version) const;

  std::mt19937 random_;
  int64_t opset_;
  bool has_constant_nodes_ = false;
  Names outputs_;
  std::string body_;

 private:
  std::string Store(const std::string& type, const std::string& values);

  Names constants_;
  int names_ = 0;
};

}  // namespace whittle::test
