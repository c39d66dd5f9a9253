#include "core/base/dependencies.h"

#include <cstdint>
#include <utility>

namespace whittle {

std::expected<std::vector<size_t>, size_t> SortByNeeds(const std::vector<std::vector<size_t>>& needs) {
  enum class State : uint8_t { kUnseen, kOpen, kDone };
  std::vector<State> states(needs.size());
  std::vector<size_t> order;
  std::vector<std::pair<size_t, size_t>> stack;  // An item, and how many of its needs have been seen to.
  const auto open = [&](size_t item) {
    states[item] = State::kOpen;
    stack.emplace_back(item, 0);
  };
  for (size_t root = 0; root < needs.size(); ++root) {
    if (states[root] == State::kUnseen) open(root);
    while (!stack.empty()) {
      const size_t item = stack.back().first;
      const size_t next = stack.back().second++;
      if (next == needs[item].size()) {
        states[item] = State::kDone;
        order.push_back(item);
        stack.pop_back();
      } else if (const size_t needed = needs[item][next]; states[needed] == State::kOpen) {
        return std::unexpected(needed);
      } else if (states[needed] == State::kUnseen) {
        open(needed);
      }
    }
  }
  return order;
}

}  // namespace whittle
