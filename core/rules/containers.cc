// Takes values straight out of the sequences and optionals that they were just put in.

#include "core/ops/operands.h"
#include "core/rewrite/patch.h"
#include "core/rules/rules.h"

namespace whittle::rules {
namespace {

// SequenceAt(SequenceConstruct(x0, x1, ...), i) => xi
Outcome ReadSequenceItem(const Node& root, Patch& patch) {
  const Node* construct = ops::ProducerIf(root.input(0), Op::kSequenceConstruct);
  if (construct == nullptr) return NoMatch();
  const auto position = ops::KnownInt(root.input(1));
  if (!position) return Decline("the position is not constant");
  const auto slot = ops::ResolveAxis(*position, construct->input_count());
  if (!slot) return Decline("the position is out of range");
  return patch.Replace(*construct->input(*slot));
}

// OptionalGetElement(Optional(x)) => x
Outcome ReadOptionalItem(const Node& root, Patch& patch) {
  const Node* optional = ops::ProducerIf(root.input(0), Op::kOptional);
  return optional == nullptr ? NoMatch() : patch.Replace(*optional->input(0));
}

}  // namespace

std::vector<Rule> Containers() {
  return {
      {.name = "read-sequence-item",
       .description = "An item read out of a SequenceConstruct is that item",
       .roots = {Op::kSequenceAt},
       .apply = ReadSequenceItem},
      {.name = "read-optional-item",
       .description = "A value read out of an Optional is that value",
       .roots = {Op::kOptionalGetElement},
       .apply = ReadOptionalItem},
  };
}

}  // namespace whittle::rules
