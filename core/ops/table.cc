#include <algorithm>
#include <array>
#include <deque>
#include <ranges>
#include <unordered_map>

#include "core/base/error.h"
#include "core/ops/op_def.h"

namespace whittle::ops {
namespace {

struct DomainDef {
  std::string_view name;
  int64_t newest_opset;
};

// By Domain. Microsoft's has had one version only, whatever number a converter writes for it.
constexpr auto kDomains = std::to_array<DomainDef>({
    {"", kNewestOpset},
    {"ai.onnx.ml", 5},
    {kMicrosoftDomain, std::numeric_limits<int64_t>::max()},
    {"", kNewestOpset},
});

class Table {
 public:
  static const Table& Get() {
    static const Table kTable;
    return kTable;
  }

  const OpDef& operator[](Op op) const { return by_op_.at(std::to_underlying(op)); }
  size_t size() const { return by_op_.size(); }

  // kOpaque if there is no row.
  Op Find(const Operation& operation) const {
    const auto* domain = std::ranges::find(kDomains, operation.domain, &DomainDef::name);
    if (domain == kDomains.end()) return Op::kOpaque;
    const Op op = Find(static_cast<Domain>(domain - kDomains.begin()), operation.op_type);
    if (!operation.domain.empty() || (op != Op::kOpaque && operation.opset >= (*this)[op].first_opset)) return op;
    // ONNX Runtime adds to the default domain, and had LayerNormalization there before ONNX did.
    const Op added = Find(Domain::kOnnxRuntime, operation.op_type);
    return added == Op::kOpaque ? op : added;
  }
  Op Find(Domain domain, std::string_view op_type) const {
    const auto& by_name = by_name_.at(std::to_underlying(domain));
    const auto found = by_name.find(op_type);
    return found == by_name.end() ? Op::kOpaque : found->second;
  }

 private:
  Table() : by_op_(std::to_underlying(Op::kFirstUnnamed)) {
    for (const auto family :
         {AttentionOps(), ControlOps(), ElementwiseOps(), GeneratorOps(), MatrixOps(), MicrosoftOps(),
          MicrosoftTransformerOps(), MovementOps(), NetworkOps(), OpaqueOps(), ReductionOps(), ReshapeOps()}) {
      for (const OpDef& def : family) Add(def);
    }
  }

  void Add(const OpDef& def) {
    const Op op = def.op == kUnnamed ? static_cast<Op>(by_op_.size()) : def.op;
    OpDef& row = def.op == kUnnamed ? by_op_.emplace_back(def) : by_op_.at(std::to_underlying(op)) = def;
    row.op = op;
    WHITTLE_CHECK(by_name_.at(std::to_underlying(def.domain)).emplace(def.name, op).second);
  }

  std::deque<OpDef> by_op_;
  std::array<std::unordered_map<std::string_view, Op>, kDomains.size()> by_name_;
};

bool Fits(std::span<const Value* const> values, Arity arity, bool all_required) {
  if (values.size() < arity.min || values.size() > arity.max) return false;
  return !std::ranges::contains(all_required ? values : values.first(arity.min), nullptr);
}

bool DescribesVersion(Op op, const Operation& operation) {
  const OpDef& def = DefOf(op);
  return op != Op::kOpaque && !HasTrait(op, Trait::kTraitsOnly) && operation.callee == nullptr &&
         operation.opset >= def.first_opset &&
         operation.opset <= kDomains.at(std::to_underlying(def.domain)).newest_opset;
}

}  // namespace

std::string_view DomainName(Domain domain) { return kDomains.at(std::to_underlying(domain)).name; }

const OpDef& DefOf(Op op) { return Table::Get()[op]; }

size_t OpCount() { return Table::Get().size(); }

bool IsInTable(const Operation& operation) { return DescribesVersion(Table::Get().Find(operation), operation); }

Op Classify(const Node& node) {
  const Op op = Table::Get().Find(node.operation());
  const OpDef& def = DefOf(op);
  const auto is_declared = [&](const Attribute& attribute) {
    const AttributeDef* declared = def.attributes.Find(attribute.name);
    return declared != nullptr && declared->Admits(attribute.value);
  };
  const bool is_described = DescribesVersion(op, node.operation()) &&
                            Fits(node.inputs(), def.inputs, def.inputs.max == Arity::kAny && op != Op::kLoop) &&
                            Fits(node.outputs(), def.outputs, false) &&
                            std::ranges::all_of(node.operation().attributes, is_declared);
  return is_described ? op : Op::kOpaque;
}

bool HasTrait(Op op, Trait trait) { return (std::to_underlying(DefOf(op).traits) & std::to_underlying(trait)) != 0; }

bool NameHasTrait(const Node& node, Trait trait) {
  if (node.op() != Op::kOpaque) return HasTrait(node.op(), trait);
  return std::ranges::any_of(std::views::iota(size_t{0}, kDomains.size()), [&](size_t domain) {
    return HasTrait(Table::Get().Find(static_cast<Domain>(domain), node.op_type()), trait);
  });
}

}  // namespace whittle::ops
