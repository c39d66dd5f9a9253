// Takes values straight out of the sequences and optionals that they were just put in.

#include "core/ops/attributes.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rewrite/pattern.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// SequenceAt(SequenceConstruct(x0, x1, ...), i) => xi
Outcome ReadSequenceItem(const Node& root, Patch& patch) {
  static const m::Var sequence, index;
  static const m::Pattern pattern = m::SequenceAt(m::Bind(sequence, m::SequenceConstruct()), index);
  const m::Match at = m::Find(pattern, root);
  if (!at) return NoMatch();
  const auto position = ops::KnownInt(&at[index]);
  if (!position) return Decline("the position is not constant");
  const auto slot = ops::ResolveAxis(*position, at.node(sequence).input_count());
  if (!slot) return Decline("the position is out of range");
  return patch.Replace(*at.node(sequence).input(*slot));
}

// Each SequenceInsert is rebuilt with all that came before it, so a long chain would be quadratic.
constexpr int64_t kMaxItems = 256;

// SequenceLength(SequenceConstruct(...)) and OptionalHasElement(Optional(x)) => constant
Outcome CountItems(const Node& root, Patch& patch) {
  static const m::Var container;
  static const m::Pattern pattern = m::AnyOf({m::SequenceLength(m::Bind(container, m::SequenceConstruct())),
                                              m::OptionalHasElement(m::Bind(container, m::Optional()))});
  const m::Match at = m::Find(pattern, root);
  if (!at) return NoMatch();
  const Ints count = {static_cast<int64_t>(at.node(container).input_count())};
  const DType dtype = root.op() == Op::kSequenceLength ? DType::kInt64 : DType::kBool;
  return patch.Replace(patch.Constant(Tensor::OfInts(dtype, {}, count)));
}

// SequenceInsert(SequenceConstruct(a, b), c) => SequenceConstruct(a, b, c)
Outcome InsertItem(const Node& root, Patch& patch) {
  static const m::Var sequence, item;
  static const m::Pattern known = m::AnyOf({m::SequenceEmpty(), m::OneUse(m::SequenceConstruct())});
  static const m::Pattern pattern = m::SequenceInsert(m::Bind(sequence, known), item);
  const m::Match at = m::Find(pattern, root);
  if (!at) return NoMatch();
  std::vector<const Value*> items = at.node(sequence).inputs();
  const int64_t count = std::ssize(items);
  const auto position = root.input(2) == nullptr ? count : ops::KnownInt(root.input(2));
  if (!position) return Decline("the position is not constant");
  if (*position < -count || *position > count || count >= kMaxItems) return Decline("the position is out of range");
  items.insert(items.begin() + (*position < 0 ? *position + count : *position), &at[item]);
  return patch.Replace(patch.Emit(Op::kSequenceConstruct, items));
}

// ConcatFromSequence(SequenceConstruct(a, b)) => Concat(a, b)
Outcome ConcatItems(const Node& root, Patch& patch) {
  static const m::Var sequence;
  static const m::Pattern pattern = m::ConcatFromSequence(m::Bind(sequence, m::SequenceConstruct()));
  const m::Match at = m::Find(pattern, root);
  const auto* axis = root.attribute<int64_t>("axis");
  if (!at || axis == nullptr) return NoMatch();
  std::vector<const Value*> items = at.node(sequence).inputs();
  if (ops::Attributes(root).Flag("new_axis")) {
    if (items.size() > 1 && !std::ranges::all_of(items, &Value::is_constant))
      return Decline("each item would need an Unsqueeze");
    for (const Value*& item : items) item = &EmitWithAxes(patch, Op::kUnsqueeze, *item, {*axis});
  }
  return patch.Replace(EmitConcat(patch, items, *axis));
}

// The lengths of the pieces that a SplitToSequence makes. Nothing unless they are known, and few.
std::optional<Ints> SliceLengths(const Node& split, size_t axis) {
  if (HasRank(split.input(1), 1)) return ops::KnownInts(split.input(1));
  const auto each = split.input(1) == nullptr ? 1 : ops::KnownInt(split.input(1));
  const auto size = (*split.input(0)->shape())[axis].number();
  if (!each || !size || *each <= 0 || *size / *each > kMaxItems) return std::nullopt;
  Ints lengths(*size / *each, *each);
  if (*size % *each != 0) lengths.push_back(*size % *each);
  return lengths;
}

// SplitToSequence(x), of which only items at constant positions are read => Split(x)
Outcome SplitItems(const Node& root, Patch& patch) {
  const auto axis = AxisOf(root);
  const auto lengths = axis ? SliceLengths(root, *axis) : std::nullopt;
  if (!axis || !lengths || lengths->empty()) return Decline("the slices are not known", Remedy::kDim);
  const bool drops_axis = !ops::Attributes(root).Flag("keepdims");
  if (drops_axis && root.input(1) != nullptr) return Decline("runtimes differ on keepdims beside given lengths");
  const Node& split = EmitSplit(patch, *root.input(0), static_cast<int64_t>(*axis), *lengths);
  for (const Use& use : root.output(0)->uses()) {
    const Node& consumer = use.user();
    const auto position = consumer.op() == Op::kSequenceAt ? ops::KnownInt(consumer.input(1)) : std::nullopt;
    const auto slot = ops::ResolveAxis(position.value_or(std::ssize(*lengths)), lengths->size());
    if (!slot) return Decline("the sequence itself is needed");
    const Value& slice = *split.output(*slot);
    patch.Substitute(*consumer.output(0),
                     drops_axis ? EmitWithAxes(patch, Op::kSqueeze, slice, {static_cast<int64_t>(*axis)}) : slice);
  }
  const bool is_read =
      std::ranges::any_of(root.output(0)->uses(), [](const Use& use) { return use.user().is_needed(); });
  return is_read ? patch.Done() : NoMatch();
}

Outcome ReadOptionalItem(const Node& root, Patch& patch) {
  static const m::Var x;
  static const m::Pattern pattern = m::OptionalGetElement(m::Optional(x));
  const m::Match at = m::Find(pattern, root);
  return at ? patch.Replace(at[x]) : NoMatch();
}

}  // namespace

std::vector<Rule> Containers() {
  using enum Exactness;
  using enum Op;
  return {
      {"read-sequence-item",
       "An item read out of a SequenceConstruct is that item",
       {kSequenceAt},
       kBitExact,
       ReadSequenceItem},
      {"count-items",
       "The length of a SequenceConstruct, and whether an Optional is filled, become constants",
       {kSequenceLength, kOptionalHasElement},
       kBitExact,
       CountItems},
      {"insert-sequence-item",
       "A SequenceInsert into a known sequence becomes a SequenceConstruct",
       {kSequenceInsert},
       kBitExact,
       InsertItem},
      {"concat-sequence-items",
       "A ConcatFromSequence of a SequenceConstruct becomes a Concat",
       {kConcatFromSequence},
       kBitExact,
       ConcatItems},
      {"split-for-sequence",
       "A SplitToSequence whose items are read one by one becomes a Split",
       {kSplitToSequence},
       kBitExact,
       SplitItems},
      {"read-optional-item",
       "A value read out of an Optional is that value",
       {kOptionalGetElement},
       kBitExact,
       ReadOptionalItem},
  };
}

}  // namespace whittle::rules
