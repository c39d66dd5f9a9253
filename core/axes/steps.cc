#include "core/axes/steps.h"

#include <algorithm>
#include <numeric>

namespace whittle::axes {
namespace {

using Steps = std::vector<Step>;

Step Transposing(const Shape& input, Ints perm) {
  Shape output;
  for (const int64_t axis : perm) output.push_back(input[axis]);
  return {.input = input, .output = std::move(output), .perm = std::move(perm)};
}

Step Inverse(const Step& step) {
  Ints perm(step.perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) perm[step.perm[i]] = i;
  return {.input = step.output, .output = step.input, .perm = std::move(perm)};
}

Ints FullAxes(const Shape& shape) {
  Ints axes;
  for (int64_t i = 0; i < std::ssize(shape); ++i) {
    if (!shape[i].Is(1)) axes.push_back(i);
  }
  return axes;
}

// Unit axes hold no data, so they are left out until the end.
Step WithoutUnits(const Change& change, const Shape& input) {
  const Shape bare = axes::WithoutUnits(input);
  if (change.kind() != Change::Kind::kMove)
    return {.input = bare, .output = axes::WithoutUnits(change.ShapeAfter(input))};
  const Ints full = FullAxes(input);
  Ints perm(full.size());
  std::ranges::iota(perm, 0);
  std::ranges::sort(perm, {}, [&](int64_t i) { return change.AxisAfter(full[i]); });
  return Transposing(bare, std::move(perm));
}

// Merges a step into the last one if they are alike, and drops what then does nothing.
void Append(Steps& steps, Step step) {
  if (!steps.empty() && steps.back().is_transpose() == step.is_transpose()) {
    for (int64_t& axis : step.perm) axis = steps.back().perm[axis];
    step.input = steps.back().input;
    steps.pop_back();
  }
  const bool does_nothing =
      step.is_transpose() ? std::ranges::is_sorted(step.perm) : ProvablyEqual(step.input, step.output);
  if (!does_nothing) steps.push_back(std::move(step));
}

// A transpose and then a reshape, as a reshape and then a transpose. That works if each run that is regrouped
// was a run, in the same order, before the transpose.
std::optional<Steps> ReshapeFirst(const Step& transpose, const Step& reshape) {
  struct Run {
    int64_t source;  // Its first axis before the transpose,
    int64_t result;  // and after the reshape.
    int64_t length;
  };
  std::vector<Run> runs;
  Group done;
  for (const Group& group : GroupsOf(reshape.input, reshape.output)) {
    const auto sources = std::span(transpose.perm).subspan(done.before, group.before);
    const auto is_gap = [](int64_t a, int64_t b) { return b != a + 1; };
    if (sources.empty() || std::ranges::adjacent_find(sources, is_gap) != sources.end()) return std::nullopt;
    runs.push_back({sources.front(), static_cast<int64_t>(done.after), static_cast<int64_t>(group.after)});
    done = {.before = done.before + group.before, .after = done.after + group.after};
  }
  std::ranges::sort(runs, {}, &Run::source);
  Shape middle;
  Ints perm(reshape.output.size());
  for (const Run& run : runs) {
    for (int64_t axis = run.result; axis < run.result + run.length; ++axis) {
      perm[axis] = std::ssize(middle);
      middle.push_back(reshape.output[axis]);
    }
  }
  return Steps{{.input = transpose.input, .output = middle}, Transposing(middle, std::move(perm))};
}

std::optional<Steps> Swapped(const Step& first, const Step& second) {
  if (first.is_transpose()) return ReshapeFirst(first, second);
  const auto backwards = ReshapeFirst(Inverse(second), Inverse(first));
  if (!backwards) return std::nullopt;
  return Steps{Inverse(backwards->back()), Inverse(backwards->front())};
}

// Takes the first swap that lets steps merge.
bool Shorten(Steps& steps) {
  for (size_t i = 0; i + 1 < steps.size(); ++i) {
    const auto swapped = Swapped(steps[i], steps[i + 1]);
    if (!swapped) continue;
    Steps shorter;
    for (size_t j = 0; j < steps.size(); ++j) Append(shorter, j == i || j == i + 1 ? (*swapped)[j - i] : steps[j]);
    if (shorter.size() >= steps.size()) continue;
    steps = std::move(shorter);
    return true;
  }
  return false;
}

// The same transpose between two shapes with equally many unit axes.
Step WithUnits(const Step& bare, const Shape& input, const Shape& output) {
  const Ints full = FullAxes(input);
  Ints perm;
  auto next_full = bare.perm.begin();
  auto next_unit = input.begin();
  for (const Dim& dim : output) {
    if (dim.Is(1)) next_unit = std::find(next_unit, input.end(), Dim(1));
    perm.push_back(dim.Is(1) ? next_unit++ - input.begin() : full[*next_full++]);
  }
  return {.input = input, .output = output, .perm = std::move(perm)};
}

// `sizes` in the places of a shape's axes that are not units.
Shape InPositionsOf(Shape shape, const Shape& sizes) {
  auto next = sizes.begin();
  for (const int64_t axis : FullAxes(shape)) shape[axis] = *next++;
  return shape;
}

// Adds or removes unit axes at the front.
Shape WithRank(Shape shape, size_t rank) {
  while (shape.size() > rank) shape.erase(std::ranges::find(shape, Dim(1)));
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

Steps RestoreUnits(Steps steps, const Shape& input, const Shape& output) {
  if (steps.empty()) {
    Append(steps, {.input = input, .output = output});
    return steps;
  }
  if (steps.size() == 1 && steps.front().is_transpose()) {
    const Shape middle = WithRank(output, input.size());
    Steps both = {WithUnits(steps.front(), input, middle)};
    Append(both, {.input = middle, .output = output});
    return both;
  }
  if (Step& first = steps.front(); first.is_transpose()) {
    first = WithUnits(first, input, InPositionsOf(input, first.output));
    steps[1].input = first.output;
  }
  if (Step& last = steps.back(); last.is_transpose()) {
    last = WithUnits(last, InPositionsOf(output, last.input), output);
    steps.end()[-2].output = last.input;
  }
  steps.front().input = input;
  steps.back().output = output;
  return steps;
}

}  // namespace

std::vector<Step> Simplify(const Chain& chain, const Shape& input) {
  Steps steps;
  Shape shape = input;
  for (const Change& change : chain) {
    Append(steps, WithoutUnits(change, shape));
    shape = change.ShapeAfter(std::move(shape));
  }
  while (Shorten(steps)) {
  }
  return RestoreUnits(std::move(steps), input, shape);
}

}  // namespace whittle::axes
