// ONNX Runtime has its fastest kernels, with channels in blocks, for 2-D convolutions alone. So a region of 1-D ones
// gets a height of 1. They then take 0.7 to 0.9 of their time there, a depthwise one 0.3 to 0.5, and the same in
// OpenVINO.

#include <algorithm>
#include <map>
#include <set>

#include "core/ops/op_def.h"
#include "core/ops/views.h"
#include "core/rewrite/builders.h"
#include "core/rewrite/matching.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// With other numbers of channels, the blocks are padded or not used, and the 2-D form is slower.
bool FillsBlocks(const Node& node) {
  constexpr int64_t kBlock = 16;
  const ops::Conv conv(node);
  const Ints shape = conv.weight().is_constant() ? conv.weight().type().static_shape().value_or(Ints()) : Ints();
  const auto fills = [](int64_t channels) { return channels % kBlock == 0 && channels >= 2 * kBlock; };
  if (shape.size() != 3 || !fills(shape[0])) return false;
  return conv.group() == 1 ? fills(shape[1]) : conv.group() == shape[0] && shape[1] == 1;
}

bool Gains(const Node* node) {
  return node->op() == Op::kConv && FillsBlocks(*node) && !node->input(1)->shape()->back().Is(1);
}

bool MayJoin(const Node& node) {
  const auto is_signal = [](const Value* value) {
    return HasRank(value, 3) && value->dtype() == DType::kFloat && !value->is_constant() && !value->is_pinned();
  };
  const auto has_rank = [](const Value* value) { return value == nullptr || value->shape() != nullptr; };
  if (node.outputs().empty() || !std::ranges::all_of(node.outputs(), is_signal) ||
      !std::ranges::all_of(node.inputs(), has_rank) || ops::HasTrait(node.op(), ops::Trait::kRandom))
    return false;
  // Not a ConvTranspose, which OpenVINO 2026.4 gets wrong at a height of 1.
  if (node.op() == Op::kConv) return FillsBlocks(node);
  if (node.op() == Op::kSplit || node.op() == Op::kConcat) return node.attribute_or<int64_t>("axis", 0) == 1;
  const ops::Axes axes = ops::DefOf(node.op()).axes;
  return axes == ops::Axes::kPointwise || axes == ops::Axes::kBroadcast;
}

bool NeedsHeight(const Value* operand) { return operand != nullptr && operand->shape()->size() >= 2; }

// Neighbours that all can take the new axis.
class Region {
 public:
  explicit Region(const Node& start) : nodes_({&start}), members_({&start}) {
    constexpr size_t kMaxNodes = 512;
    for (size_t next = 0; next < nodes_.size() && nodes_.size() < kMaxNodes; ++next) {
      const Node& node = *nodes_[next];
      for (const Value* input : node.inputs()) Consider(input == nullptr ? nullptr : input->producer());
      for (const Value* output : node.outputs()) {
        for (const Use& use : output->uses()) Consider(&use.user());
      }
    }
  }

  const std::vector<const Node*>& nodes() const { return nodes_; }
  bool Makes(const Value& value) const { return members_.contains(value.producer()); }
  bool IsReadOutside(const Value& value) const {
    return std::ranges::any_of(value.uses(), [&](const Use& use) { return !members_.contains(&use.user()); });
  }

  // Each takes an Unsqueeze or a Squeeze.
  size_t CountEdges() const {
    std::set<const Value*> edges;
    for (const Node* node : nodes_) {
      for (const Value* input : node->inputs()) {
        if (NeedsHeight(input) && !input->is_constant() && !Makes(*input)) edges.insert(input);
      }
      for (const Value* output : node->outputs()) {
        if (IsReadOutside(*output)) edges.insert(output);
      }
    }
    return edges.size();
  }

 private:
  void Consider(const Node* node) {
    if (node != nullptr && node->graph() == nodes_.front()->graph() && !members_.contains(node) && MayJoin(*node))
      members_.insert(nodes_.emplace_back(node));
  }

  std::vector<const Node*> nodes_;
  std::set<const Node*> members_;
};

class Lifter {
 public:
  Lifter(Patch& patch, const Region& region) : patch_(patch), region_(region) {}

  void Run() {
    for (const Node* node : region_.nodes()) Lift(*node);
  }

 private:
  void Lift(const Node& node) {
    if (lifted_.contains(node.output(0))) return;
    NodeBuilder builder(patch_, node);
    for (size_t slot = 0; slot < node.input_count(); ++slot) {
      if (NeedsHeight(node.input(slot))) builder.SetInput(slot, &WithHeight(*node.input(slot), *node.graph()));
    }
    patch_.MoveTo(node);
    if (node.op() == Op::kConv) AddHeight(node, builder);
    const Node& lifted = builder.EmitNode();
    for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
      lifted_[node.output(slot)] = lifted.output(slot);
      if (region_.IsReadOutside(*node.output(slot)))
        patch_.Substitute(*node.output(slot), EmitWithAxes(patch_, Op::kSqueeze, *lifted.output(slot), {2}));
    }
  }

  const Value& WithHeight(const Value& value, const Graph& graph) {
    if (region_.Makes(value)) Lift(*value.producer());
    const auto [entry, is_new] = lifted_.try_emplace(&value);
    if (!is_new) return *entry->second;
    patch_.MoveTo(FirstPositionAfter(value, graph));
    const Value& unsqueezed = EmitWithAxes(patch_, Op::kUnsqueeze, value, {std::ssize(*value.shape()) - 1});
    entry->second = value.is_constant() ? &patch_.Precompute(unsqueezed, &value) : &unsqueezed;
    return *entry->second;
  }

  static void AddHeight(const Node& node, NodeBuilder& builder) {
    for (const char* name : {"dilations", "kernel_shape", "strides", "pads"}) {
      const int64_t neutral = std::string_view(name) == "pads" ? 0 : 1;
      Ints values;
      for (const int64_t value : node.attribute_or(name, Ints())) values.append_range(Ints{neutral, value});
      if (!values.empty()) builder.Set(name, values);
    }
  }

  Patch& patch_;
  const Region& region_;
  std::map<const Value*, const Value*> lifted_;
};

Outcome MakePlanar(const Node& root, Patch& patch) {
  if (!Gains(&root) || !MayJoin(root) || patch.options().target == Target::kShader) return NoMatch();
  const Region region(root);
  if (std::cmp_less_equal(std::ranges::count_if(region.nodes(), Gains), region.CountEdges())) return NoMatch();
  Lifter(patch, region).Run();
  return patch.Done();
}

}  // namespace

std::vector<Rule> PlanarConvolutions() {
  return {
      {"convolve-in-two-dimensions",
       "A region of wide 1-D convolutions becomes 2-D, if they outnumber the nodes that this adds",
       {Op::kConv},
       Exactness::kRounding,
       MakePlanar},
  };
}

}  // namespace whittle::rules
