#include "core/passes/layout_region.h"

#include <algorithm>
#include <ranges>

#include "core/base/dependencies.h"
#include "core/ops/op_def.h"

namespace whittle {
namespace {

bool Agree(const axes::Chain& a, const axes::Chain& b, const Value& value) {
  return a == b || axes::Simplify(a, *value.shape()) == axes::Simplify(b, *value.shape());
}

bool Quantizes(const Node* node) { return node != nullptr && ops::HasTrait(node->op(), ops::Trait::kQuantizes); }

// A weight that others read too would be stored twice.
bool CanAbsorb(const Value& constant) { return constant.has_one_use() || (constant.small_contents() != nullptr); }

}  // namespace

bool LayoutRegion::Grow(const Value& seed, const axes::Chain& chain) {
  Assign(seed, chain);
  while (!unvisited_.empty() && !has_conflict_) {
    const Value* value = unvisited_.back();
    unvisited_.pop_back();
    Visit(*value);
  }
  return !has_conflict_;
}

std::vector<const Node*> LayoutRegion::nodes() const {
  return {std::from_range, std::views::transform(members_, &Member::node)};
}

bool LayoutRegion::Assign(const Value& value, const axes::Chain& chain) {
  const auto [entry, is_new] = assigned_.emplace(&value, chain);
  if (is_new) unvisited_.push_back(&value);
  return is_new || Agree(entry->second, chain, value);
}

bool LayoutRegion::IsAbsorber(const Node* node) const {
  return node != nullptr && node->graph() == &graph_ && axes::ChainOf(*node) && !node->output(0)->is_pinned();
}

void LayoutRegion::Visit(const Value& value) {
  if (value.is_constant()) return;
  const axes::Chain chain = assigned_.at(&value);
  const Node* producer = value.producer();
  if (IsAbsorber(producer)) {
    absorbers_.insert(producer);
  } else if (producer == nullptr || !TryToJoin(*producer, value, chain)) {
    // The value stays as it is, so its other consumers may.
    return;
  }
  for (const Use& use : value.uses()) {
    if (use.slot() == 0 && IsAbsorber(&use.user())) absorbers_.insert(&use.user());
    TryToJoin(use.user(), value, chain);
  }
}

bool LayoutRegion::TryToJoin(const Node& node, const Value& entry, const axes::Chain& chain) {
  if (IsInside(&node)) return true;
  const auto frame = node.graph() == &graph_ && may_join_(node) ? axes::Frame::Of(node) : std::nullopt;
  const auto is_entry = [&](const axes::Frame::Port& port) { return port.value == &entry && port.is_whole(); };
  const auto is_fixed = [](const Value* output) { return output->is_pinned() || output->is_constant(); };
  if (!frame || std::ranges::none_of(frame->ports(), is_entry) || std::ranges::any_of(node.outputs(), is_fixed))
    return false;
  const auto chains = frame->Follow(chain, entry);
  if (!chains) return false;
  index_of_[&node] = members_.size();
  members_.push_back({.node = &node, .frame = *frame, .entry = &entry, .chain = chain, .port_chains = *chains});
  for (const auto& [port, own] : std::views::zip(frame->ports(), *chains)) {
    // An operand may be wanted in several layouts, each by a conversion. A result has only one.
    if ((port.is_output || port.is_whole()) && !Assign(*port.value, own) && port.is_output) has_conflict_ = true;
  }
  reaches_constant_ |= Quantizes(&node) && node.input(0)->is_constant();
  return true;
}

std::vector<size_t> LayoutRegion::TopologicalOrder() const {
  std::vector<std::vector<size_t>> needs;
  for (const Member& member : members_) {
    std::vector<size_t>& own = needs.emplace_back();
    for (const Value* input : member.node->inputs()) {
      if (input != nullptr && IsInside(input->producer())) own.push_back(index_of_.at(input->producer()));
    }
  }
  return SortByNeeds(needs).value();
}

bool LayoutRegion::Emit(Patch& patch) {
  return std::ranges::all_of(TopologicalOrder(), [&](size_t index) { return EmitMember(patch, members_[index]); });
}

bool LayoutRegion::EmitMember(Patch& patch, const Member& member) {
  const Node& node = *member.node;
  const auto ports = std::views::zip(member.frame.ports(), member.port_chains);
  NodeBuilder builder(patch, node);
  std::vector<const Value*> others = node.inputs();
  for (const auto& [port, chain] : ports) {
    if (port.is_output) continue;
    const Value* input = NewInput(patch, *port.value, chain, node);
    if (input == nullptr) return false;
    builder.SetInput(port.slot, input);
    others[port.slot] = nullptr;
  }
  // An operand that is no port needs the old layout, and the patch may not read what it replaces.
  if (std::ranges::any_of(others, [&](const Value* other) { return other != nullptr && IsReplaced(*other); }))
    return false;
  patch.MoveTo(node);
  member.frame.Renumber(member.chain, *member.entry, builder);
  const Node& moved = builder.EmitNode();
  return std::ranges::all_of(ports, [&](const auto& entry) {
    const auto& [port, chain] = entry;
    return !port.is_output ||
           ServeConsumers(patch, *port.value, *(moved_[port.value] = moved.output(port.slot)), chain);
  });
}

bool LayoutRegion::IsReplaced(const Value& value) const {
  return IsInside(value.producer()) ||
         (IsAbsorber(value.producer()) && IsInside(value.producer()->input(0)->producer()));
}

const Value* LayoutRegion::NewInput(Patch& patch, const Value& value, const axes::Chain& chain, const Node& consumer) {
  if (IsInside(value.producer())) return Agree(assigned_.at(&value), chain, value) ? moved_.at(&value) : nullptr;
  if (IsReplaced(value)) return nullptr;
  const std::vector<axes::Step> steps = axes::Simplify(chain, *value.shape());
  if (steps.empty()) return &value;
  auto& known = converted_[&value];
  if (const auto same = std::ranges::find(known, steps, &Conversion::steps); same != known.end()) return same->result;

  const Node* producer = value.producer();
  const Value* result = nullptr;
  if (!value.is_constant() && IsAbsorber(producer)) {
    patch.MoveTo(*producer);
    const Value& source = *producer->input(0);
    if (IsReplaced(source)) return nullptr;
    result = Convert(patch, source, axes::Then(axes::ChainOf(*producer).value_or(axes::Chain()), chain),
                     *source.shape(), producer);
  } else if (value.is_constant() ? CanAbsorb(value) : !Quantizes(producer) && !Quantizes(&consumer)) {
    patch.MoveTo(FirstPositionAfter(value, graph_));
    result = Convert(patch, value, chain, *value.shape(), nullptr);
  }
  return known.emplace_back(steps, result).result;
}

bool LayoutRegion::ServeConsumers(Patch& patch, const Value& old_value, const Value& new_value,
                                  const axes::Chain& chain) {
  const Shape new_shape = axes::ShapeAfter(chain, *old_value.shape());
  const axes::Chain back = axes::Inverse(chain);
  bool needs_old_layout = false;
  for (const Use& use : old_value.uses()) {
    const Node& user = use.user();
    if (IsInside(&user)) continue;
    if (use.slot() != 0 || !IsAbsorber(&user)) {
      if (Quantizes(old_value.producer()) || Quantizes(&user)) return false;
      needs_old_layout = true;
      continue;
    }
    patch.MoveTo(user);
    const Value* result =
        Convert(patch, new_value, axes::Then(back, axes::ChainOf(user).value_or(axes::Chain())), new_shape, &user);
    if (result == nullptr) return false;
    patch.Substitute(*user.output(0), *result);
  }
  if (!needs_old_layout) return true;
  patch.MoveTo(*old_value.producer());
  const Value* restored = Convert(patch, new_value, back, new_shape, nullptr);
  if (restored != nullptr) patch.Substitute(old_value, *restored);
  return restored != nullptr;
}

const Value* LayoutRegion::Convert(Patch& patch, const Value& from, const axes::Chain& chain, const Shape& shape,
                                   const Node* absorber) {
  const auto sequence = axes::NodeSequence::Find(axes::Simplify(chain, shape),
                                                 std::span(&absorber, absorber == nullptr ? 0 : 1), patch.opset());
  return sequence ? &sequence->Emit(patch, from) : nullptr;
}

}  // namespace whittle
