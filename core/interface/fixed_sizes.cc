#include "core/interface/fixed_sizes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "core/base/text.h"
#include "core/interface/size_formulas.h"
#include "core/onnx/metadata.h"
#include "core/ops/operands.h"

namespace whittle {
namespace {

using Ranges = std::map<std::string, Interval>;

std::unexpected<Error> Unknown(std::string_view kind, const std::string& name, const std::set<std::string>& known) {
  const std::string listed = Printable(fmt::to_string(fmt::join(known, ", ")), 1000);
  return Fail(Reason::kOptionInvalid, fmt::format("the model has no {} named {}; {}", kind, Quoted(name),
                                                  known.empty() ? "it has none" : "it has " + listed));
}

std::string ToString(Interval range) {
  return range.low == range.high ? fmt::to_string(range.low) : fmt::format("{}..{}", range.low, range.high);
}

Result<> Narrow(Ranges& ranges, const std::string& name, Interval range) {
  if (range.low < 0 || range.low > range.high || range.high > SymbolTable::kAnySize.high) {
    return Fail(Reason::kOptionInvalid,
                fmt::format("{} cannot be {}; give sizes below 2^31, the lower first", Quoted(name), ToString(range)));
  }
  Interval& known = ranges.emplace(name, range).first->second;
  if (range.low > known.high || range.high < known.low) {
    return Fail(Reason::kOptionInvalid,
                fmt::format("the dimension {} is given two sizes, {} and {}; make --dim and every --input-shape agree",
                            Quoted(name), ToString(known), ToString(range)));
  }
  known = {.low = std::max(known.low, range.low), .high = std::min(known.high, range.high)};
  return {};
}

// A model that was optimized for a range is wrong outside it.
Result<> RecordRange(ModelHeader& header, const std::string& name, Interval range) {
  const Interval earlier = AssumedRange(header, name).value_or(Interval());
  if (range.low < earlier.low || range.high > earlier.high) {
    return Fail(Reason::kOptionInvalid,
                fmt::format("the model was optimized for {} in {}, and cannot take {}; start from the original",
                            Quoted(name), ToString(earlier), ToString(range)));
  }
  if (range.low < range.high) SetAssumedRange(header, name, range);
  return {};
}

bool Names(const InputShape& wanted, const Value& input) {
  if (!wanted.name.empty()) return wanted.name == input.name();
  const auto is_required = [](const Value* each) { return std::holds_alternative<std::monostate>(each->initial()); };
  return is_required(&input) && std::ranges::count_if(input.graph()->inputs(), is_required) == 1;
}

Result<const Value*> FindInput(const Graph& graph, const InputShape& wanted) {
  std::set<std::string> names;
  for (const Value* input : graph.inputs()) {
    if (!input->type().is_tensor()) continue;
    names.insert(input->name());
    if (!Names(wanted, *input)) continue;
    if (CountElements(wanted.sizes) && (input->shape() == nullptr || input->shape()->size() == wanted.sizes.size()))
      return input;
    return Fail(Reason::kOptionInvalid,
                fmt::format("the input {} is {}, and cannot be {}; give one size for each axis", Quoted(input->name()),
                            Printable(input->type().ToString()), whittle::ToString(ShapeOf(wanted.sizes))));
  }
  return Unknown("input", wanted.name, names);
}

std::set<std::string> DimensionNames(const Graph& graph) {
  std::set<std::string> names;
  for (const Value* input : graph.inputs()) {
    for (const Dim& dim : input->shape() == nullptr ? Shape() : *input->shape()) names.insert(dim.declared_name());
  }
  names.erase("");
  return names;
}

// A name that --input-shape fixes in one input is fixed in all.
Result<Ranges> RangesOf(const Graph& graph, const Options& options) {
  Ranges ranges;
  for (const DimRange& dim : options.dims) {
    WHITTLE_TRY(CheckFits(graph, dim));
    WHITTLE_TRY(Narrow(ranges, dim.name, {.low = dim.min, .high = dim.max}));
  }
  for (const InputShape& wanted : options.input_shapes) {
    const Shape* shape = WHITTLE_TRY(FindInput(graph, wanted))->shape();
    for (size_t i = 0; shape != nullptr && i < shape->size(); ++i) {
      const std::string name = (*shape)[i].declared_name();
      if (!name.empty()) WHITTLE_TRY(Narrow(ranges, name, {.low = wanted.sizes[i], .high = wanted.sizes[i]}));
    }
  }
  return ranges;
}

// The 1 of "past + 1" is often just the size that another dimension had when the model was exported.
bool NumberMayBeDimension(const Graph& graph, const std::string& name, const SizeFormula& formula,
                          const std::map<std::string, Dim>& sizes) {
  const auto is_other = [&](const Dim& dim) {
    const std::string other = dim.declared_name();
    return !other.empty() && other != name && !formula.parts.contains(other) && !sizes.at(other).Is(1);
  };
  return formula.adds_number && std::ranges::any_of(graph.inputs(), [&](const Value* input) {
           // The first axis is the batch.
           return input->shape() != nullptr && std::ranges::any_of(*input->shape() | std::views::drop(1), is_other);
         });
}

std::unexpected<Error> Contradiction(const std::string& name, Interval given, Interval derived) {
  const bool is_open = derived.high >= SymbolTable::kAnySize.high;
  return Fail(Reason::kOptionInvalid,
              fmt::format("the sizes contradict one another: {} cannot be {}, since its parts make it {}; "
                          "change one, or leave it out to have it derived",
                          Quoted(name), ToString(given),
                          is_open ? fmt::format("at least {}", derived.low) : ToString(derived)));
}

// A dimension that is named after others is fixed with them, and may not be given another size.
Result<> ApplyFormulas(const Graph& graph, Ranges& ranges) {
  SymbolTable symbols;
  std::map<std::string, Dim> sizes;
  for (const std::string& name : DimensionNames(graph))
    sizes[name] = symbols.Fresh(name, ranges.contains(name) ? ranges[name] : SymbolTable::kAnySize);
  for (const auto& [name, size] : sizes) {
    const std::optional<SizeFormula> formula = ParseSizeFormula(name, sizes);
    if (!formula || NumberMayBeDimension(graph, name, *formula, sizes)) continue;
    if (ProvablyDifferent(size, formula->value)) return Contradiction(name, size.bounds(), formula->value.bounds());
    if (formula->value.number()) ranges[name] = formula->value.bounds();
  }
  return {};
}

// Without its serialized form, a declaration is written from its type.
Declaration Redeclared(const Declaration& declaration, Shape shape) {
  return {.type = declaration.type.WithShape(std::move(shape)), .notes = declaration.notes};
}

std::optional<Declaration> WithoutNumbers(const Declaration& declaration) {
  if (declaration.type.shape() == nullptr) return std::nullopt;
  Shape shape = *declaration.type.shape();
  std::ranges::replace_if(shape, [](const Dim& dim) { return dim.number().has_value(); }, Dim());
  return Redeclared(declaration, std::move(shape));
}

// Once a declared size of an input has been overridden, no other declared number can be believed.
void ForgetDeclaredNumbers(Model& model) {
  for (const Graph* graph : GraphsUnder(model.graph(), Sealed::kSkip)) {
    std::vector<const Value*> values(std::from_range,
                                     graph->owner() == nullptr ? std::span<const Value* const>() : graph->inputs());
    for (const Node& node : graph->nodes()) values.append_range(node.outputs());
    for (const Value* value : values) {
      if (auto loose = value == nullptr ? std::nullopt : WithoutNumbers(value->declaration()))
        model.Declare(*value, std::move(*loose));
    }
    for (size_t slot = 0; slot < graph->ports().size(); ++slot) {
      if (auto loose = WithoutNumbers(graph->ports()[slot].declaration))
        model.DeclareOutput(*graph, slot, std::move(*loose));
    }
  }
}

// An output that is an input with more at its end, both of a known size.
struct Append {
  std::string name;  // Of that dimension, as the output declares it.
  int64_t old_size = 0;
  int64_t size = 0;
};

std::optional<Append> AppendAt(const Graph& graph, size_t slot) {
  const Node* concat = ops::ProducerIf(graph.return_node().input(slot), Op::kConcat);
  const Shape* declared = graph.ports()[slot].declaration.type.shape();
  if (concat == nullptr || declared == nullptr || concat->input(0)->role() != Value::Role::kInput) return std::nullopt;
  const Shape* before = concat->input(0)->shape();
  const Shape* after = concat->output(0)->shape();
  if (before == nullptr || after == nullptr) return std::nullopt;
  for (const auto& [name, old_size, size] : std::views::zip(*declared, *before, *after)) {
    Append append{
        .name = name.declared_name(), .old_size = old_size.number().value_or(-1), .size = size.number().value_or(-1)};
    if (append.old_size >= 0 && append.size > append.old_size && declared->size() == after->size()) return append;
  }
  return std::nullopt;
}

}  // namespace

Result<> CheckFits(const Graph& graph, const DimRange& dim) {
  const std::set<std::string> names = DimensionNames(graph);
  return names.contains(dim.name) ? Result<>() : Unknown("input dimension", dim.name, names);
}

Result<> CheckFits(const Graph& graph, const InputShape& shape) {
  WHITTLE_TRY(FindInput(graph, shape));
  return {};
}

Result<> FixSizes(Model& model, const Options& options) {
  Ranges ranges = WHITTLE_TRY(RangesOf(model.graph(), options));
  WHITTLE_TRY(ApplyFormulas(model.graph(), ranges));
  std::map<std::string, Dim> narrowed;
  for (const auto& [name, range] : ranges) {
    narrowed[name] = model.symbols().Fresh(name, range);
    WHITTLE_TRY(RecordRange(model.header(), name, range));
  }
  for (const Value* input : model.graph().inputs()) {
    const auto given =
        std::ranges::find_if(options.input_shapes, [&](const InputShape& each) { return Names(each, *input); });
    if (given == options.input_shapes.end() && input->shape() == nullptr) continue;
    Shape shape = given != options.input_shapes.end() ? ShapeOf(given->sizes) : *input->shape();
    for (Dim& dim : shape) {
      if (narrowed.contains(dim.declared_name())) dim = narrowed[dim.declared_name()];
    }
    if (input->shape() != nullptr && shape == *input->shape()) continue;
    if (!AreCompatible(input->type(), input->type().WithShape(shape))) ForgetDeclaredNumbers(model);
    model.SetFacts(*input, {.type = input->type().WithShape(shape)});
    model.Declare(*input, Redeclared(input->declaration(), shape));
  }
  return {};
}

Result<bool> FixKvCacheLengths(Model& model, const Options& options) {
  const Graph& graph = model.graph();
  Options derived;
  for (size_t slot = 0; slot < graph.ports().size(); ++slot) {
    const std::optional<Append> append = AppendAt(graph, slot);
    if (!append) continue;
    const auto given = std::ranges::find(options.dims, append->name, &DimRange::name);
    // An exporter may have named the sum after one of its parts.
    const bool may_be_part = given != options.dims.end() &&
                             (given->min == append->old_size || given->min == append->size - append->old_size);
    if (given != options.dims.end() && !may_be_part && (append->size < given->min || append->size > given->max))
      return Contradiction(append->name, {given->min, given->max}, {append->size, append->size});
    if (given == options.dims.end() && DimensionNames(graph).contains(append->name) &&
        !std::ranges::contains(derived.dims, append->name, &DimRange::name))
      derived.dims.push_back({append->name, append->size, append->size});
  }
  if (derived.dims.empty()) return false;
  WHITTLE_TRY(FixSizes(model, derived));
  return true;
}

void RedeclareOutputs(Model& model, const Options& options) {
  const Graph& graph = model.graph();
  for (size_t slot = 0; slot < graph.ports().size(); ++slot) {
    const Declaration& declaration = graph.ports()[slot].declaration;
    const Shape* declared = declaration.type.is_tensor() ? declaration.type.shape() : nullptr;
    const Shape* inferred = graph.return_node().input(slot)->shape();
    if (declared == nullptr) continue;
    Shape shape = *declared;
    for (size_t i = 0; i < shape.size(); ++i) {
      const auto given = std::ranges::find(options.dims, shape[i].declared_name(), &DimRange::name);
      if (given != options.dims.end() && given->min == given->max) shape[i] = given->min;
      if (inferred != nullptr && inferred->size() == shape.size() && (*inferred)[i].number()) shape[i] = (*inferred)[i];
    }
    if (shape != *declared) model.DeclareOutput(graph, slot, Redeclared(declaration, shape));
  }
}

}  // namespace whittle
