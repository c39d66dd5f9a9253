// The algebra of layout: every Transpose, Reshape, Flatten, Squeeze and Unsqueeze is a chain of four changes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/sym/dim.h"
#include "core/tensor/tensor.h"

namespace whittle::axes {

class Change {
 public:
  enum class Kind : uint8_t { kAdd, kRemove, kMove, kRegroup };

  // An axis of size 1.
  static Change Add(size_t at) { return Regroup(at, {}, {1}); }
  static Change Remove(size_t at) { return Regroup(at, {1}, {}); }
  // Takes an axis out, and puts it back so that its number is `to`.
  static Change Move(size_t from, size_t to);
  // Gives the run of axes that starts at `at` other sizes, with the same product.
  static Change Regroup(size_t at, Shape before, Shape after);

  Kind kind() const;
  size_t at() const { return at_; }
  const Shape& before() const { return before_; }
  const Shape& after() const { return after_; }

  Change Inverse() const;
  bool does_nothing() const;
  // The same change in the fewest and smallest steps: a regrouping falls apart into unit axes and the runs
  // that cannot be parted, and a move by one place goes forwards.
  std::vector<Change> Canonical() const;

  Shape ShapeAfter(Shape shape) const;
  // Nothing for an axis that is removed or regrouped.
  std::optional<size_t> AxisAfter(size_t axis) const;

  bool operator==(const Change& other) const = default;

 private:
  size_t at_ = 0;
  std::optional<size_t> destination_;  // For a move.
  Shape before_;
  Shape after_;
};

using Chain = std::vector<Change>;

Chain Inverse(const Chain& chain);
Chain Then(Chain first, const Chain& second);
Shape ShapeAfter(const Chain& chain, Shape shape);
std::optional<size_t> AxisAfter(const Chain& chain, size_t axis);

// The fewest moves that make a Transpose's `perm`.
Chain MovesOf(const Ints& permutation);

// A run of axes before a reshape and the run that it becomes.
struct Group {
  size_t before = 0;  // The number of axes on each side.
  size_t after = 0;
};
// Cuts two shapes wherever the products so far are provably equal. Neither has unit axes.
std::vector<Group> GroupsOf(std::span<const Dim> before, std::span<const Dim> after);

Shape WithoutUnits(Shape shape);

}  // namespace whittle::axes
