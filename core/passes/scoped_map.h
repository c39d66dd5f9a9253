#pragma once

#include <map>
#include <vector>

namespace whittle {

// What is available at a point of a walk over nested graphs. The first entry for a key stays.
template <class Key, class Item>
class ScopedMap {
 public:
  const Item* Find(const Key& key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : &found->second;
  }

  // Returns the entry that holds: the one given, or an earlier one.
  Item& Offer(Key key, Item item) {
    const auto [entry, is_new] = entries_.emplace(std::move(key), std::move(item));
    if (is_new) log_.push_back(entry);
    return entry->second;
  }

  size_t mark() const { return log_.size(); }
  // Forgets what has been offered since a mark, on leaving a body.
  void Unwind(size_t mark) {
    for (; log_.size() > mark; log_.pop_back()) entries_.erase(log_.back());
  }

 private:
  std::map<Key, Item> entries_;
  std::vector<typename std::map<Key, Item>::iterator> log_;
};

}  // namespace whittle
