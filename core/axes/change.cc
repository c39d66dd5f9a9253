#include "core/axes/change.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace whittle::axes {
namespace {

template <class List>
auto At(List& list, size_t index) {
  return list.begin() + static_cast<ptrdiff_t>(index);
}

// Which places of a sequence make up one of its longest rising subsequences.
std::vector<bool> LongestRise(const Ints& values) {
  std::vector<size_t> length(values.size(), 1);
  for (size_t i = 0; i < values.size(); ++i) {
    for (size_t j = 0; j < i; ++j) length[i] = std::max(length[i], values[j] < values[i] ? length[j] + 1 : 1);
  }
  std::vector<bool> is_in(values.size());
  size_t wanted = values.empty() ? 0 : std::ranges::max(length);
  int64_t ceiling = std::ssize(values);
  for (size_t i = values.size(); i-- > 0;) {
    if (length[i] != wanted || values[i] >= ceiling) continue;
    is_in[i] = true;
    ceiling = values[i];
    --wanted;
  }
  return is_in;
}

// The shortest runs at the front of both with equal products, or else all of both.
Group FirstGroup(std::span<const Dim> before, std::span<const Dim> after) {
  for (size_t i = 1; i < before.size(); ++i) {
    const Dim product = Product(before.first(i));
    for (size_t j = 1; j < after.size(); ++j) {
      if (!ProvablyEqual(product, Product(after.first(j)))) continue;
      // Equal products of zero say nothing of the rest.
      if (ProvablyAtLeast(product, 1) || ProvablyEqual(Product(before.subspan(i)), Product(after.subspan(j))))
        return {.before = i, .after = j};
    }
  }
  return {.before = before.size(), .after = after.size()};
}

}  // namespace

Change Change::Move(size_t from, size_t to) {
  Change change;
  change.at_ = from;
  change.destination_ = to;
  return change;
}

Change Change::Regroup(size_t at, Shape before, Shape after) {
  Change change;
  change.at_ = at;
  change.before_ = std::move(before);
  change.after_ = std::move(after);
  return change;
}

Change::Kind Change::kind() const {
  if (destination_) return Kind::kMove;
  if (before_.empty() && after_ == Shape{1}) return Kind::kAdd;
  return after_.empty() && before_ == Shape{1} ? Kind::kRemove : Kind::kRegroup;
}

Change Change::Inverse() const { return destination_ ? Move(*destination_, at_) : Regroup(at_, after_, before_); }

bool Change::does_nothing() const { return destination_ ? destination_ == at_ : ProvablyEqual(before_, after_); }

Chain Change::Canonical() const {
  if (does_nothing()) return {};
  if (destination_) return {*destination_ + 1 == at_ ? Inverse() : *this};
  Chain chain;
  for (size_t i = before_.size(); i-- > 0;) {
    if (before_[i].Is(1)) chain.push_back(Remove(at_ + i));
  }
  const Shape before = WithoutUnits(before_);
  const Shape after = WithoutUnits(after_);
  Group done;
  for (const Group& group : GroupsOf(before, after)) {
    const Change part = Regroup(at_ + done.after, {At(before, done.before), At(before, done.before + group.before)},
                                {At(after, done.after), At(after, done.after + group.after)});
    if (!part.does_nothing()) chain.push_back(part);
    done = {.before = done.before + group.before, .after = done.after + group.after};
  }
  for (size_t i = 0; i < after_.size(); ++i) {
    if (after_[i].Is(1)) chain.push_back(Add(at_ + i));
  }
  return chain;
}

Shape Change::ShapeAfter(Shape shape) const {
  if (destination_) {
    const Dim moved = shape[at_];
    shape.erase(At(shape, at_));
    shape.insert(At(shape, *destination_), moved);
  } else {
    shape.insert_range(shape.erase(At(shape, at_), At(shape, at_ + before_.size())), after_);
  }
  return shape;
}

std::optional<size_t> Change::AxisAfter(size_t axis) const {
  if (destination_) {
    if (axis == at_) return destination_;
    const size_t closed_up = axis > at_ ? axis - 1 : axis;
    return closed_up >= *destination_ ? closed_up + 1 : closed_up;
  }
  if (axis < at_) return axis;
  return axis < at_ + before_.size() ? std::nullopt : std::optional(axis - before_.size() + after_.size());
}

Chain Inverse(const Chain& chain) {
  return {std::from_range, chain | std::views::reverse | std::views::transform(&Change::Inverse)};
}

Chain Then(Chain first, const Chain& second) {
  first.append_range(second);
  return first;
}

Shape ShapeAfter(const Chain& chain, Shape shape) {
  for (const Change& change : chain) shape = change.ShapeAfter(std::move(shape));
  return shape;
}

std::optional<size_t> AxisAfter(const Chain& chain, size_t axis) {
  std::optional<size_t> position = axis;
  for (const Change& change : chain) position = position ? change.AxisAfter(*position) : std::nullopt;
  return position;
}

// The axes that are already in order stay, and each other one moves in behind the axis that it is to follow.
Chain MovesOf(const Ints& permutation) {
  const std::vector<bool> stays = LongestRise(permutation);
  Ints order(permutation.size());
  std::ranges::iota(order, 0);
  const auto place_of = [&](int64_t axis) -> size_t { return std::ranges::find(order, axis) - order.begin(); };
  Chain chain;
  for (size_t i = 0; i < permutation.size(); ++i) {
    if (stays[i]) continue;
    const size_t from = place_of(permutation[i]);
    order.erase(At(order, from));
    const size_t to = i == 0 ? 0 : place_of(permutation[i - 1]) + 1;
    order.insert(At(order, to), permutation[i]);
    chain.append_range(Change::Move(from, to).Canonical());
  }
  return chain;
}

std::vector<Group> GroupsOf(std::span<const Dim> before, std::span<const Dim> after) {
  std::vector<Group> groups;
  while (!before.empty() || !after.empty()) {
    const Group& group = groups.emplace_back(FirstGroup(before, after));
    before = before.subspan(group.before);
    after = after.subspan(group.after);
  }
  return groups;
}

Shape WithoutUnits(Shape shape) {
  std::erase(shape, Dim(1));
  return shape;
}

}  // namespace whittle::axes
