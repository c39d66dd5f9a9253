#include "core/pipeline/sizes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/base/text.h"
#include "core/onnx/metadata.h"

namespace whittle {
namespace {

using Ranges = std::map<std::string, Interval>;

std::unexpected<Error> Unknown(std::string_view kind, const std::string& name, const std::set<std::string>& known) {
  const std::string listed = Printable(fmt::to_string(fmt::join(known, ", ")), 1000);
  return Fail(Reason::kOptionInvalid, fmt::format("the model has no {} named {}; {}", kind, Quoted(name),
                                                  known.empty() ? "it has none" : "it has " + listed));
}

Result<> Narrow(Ranges& ranges, const std::string& name, Interval range) {
  if (range.low < 0 || range.low > range.high || range.high > SymbolTable::kAnySize.high) {
    return Fail(Reason::kOptionInvalid,
                fmt::format("{} cannot be {}..{}; give sizes from 0 up to 2^31, the lower first", Quoted(name),
                            range.low, range.high));
  }
  Interval& known = ranges.emplace(name, range).first->second;
  known = {.low = std::max(known.low, range.low), .high = std::min(known.high, range.high)};
  if (known.low <= known.high) return {};
  return Fail(Reason::kOptionInvalid,
              "the dimension " + Quoted(name) + " is given two sizes; inputs that share a name share its size");
}

Result<const Value*> FindInput(const Graph& graph, const InputShape& wanted) {
  std::set<std::string> names;
  for (const Value* input : graph.inputs()) {
    if (!input->type().is_tensor()) continue;
    names.insert(input->name());
    if (input->name() != wanted.name) continue;
    if (CountElements(wanted.sizes) && (input->shape() == nullptr || input->shape()->size() == wanted.sizes.size()))
      return input;
    return Fail(Reason::kOptionInvalid,
                fmt::format("the input {} is {}, and cannot be {}; give one size for each axis", Quoted(wanted.name),
                            Printable(input->type().ToString()), ToString(ShapeOf(wanted.sizes))));
  }
  return Unknown("input", wanted.name, names);
}

// A name that --input-shape fixes in one input is fixed in all.
Result<Ranges> RangesOf(const Graph& graph, const Options& options) {
  std::set<std::string> names;
  for (const Value* input : graph.inputs()) {
    for (const Dim& dim : input->shape() == nullptr ? Shape() : *input->shape()) names.insert(dim.declared_name());
  }
  names.erase("");
  Ranges ranges;
  for (const DimRange& dim : options.dims) {
    if (!names.contains(dim.name)) return Unknown("dimension", dim.name, names);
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

// Without its serialized form, a declaration is written from its type.
Declaration Redeclared(const Declaration& declaration, Shape shape) {
  return {.type = declaration.type.WithShape(std::move(shape)), .notes = declaration.notes};
}

}  // namespace

Result<> FixSizes(Model& model, const Options& options) {
  const Ranges ranges = WHITTLE_TRY(RangesOf(model.graph(), options));
  std::map<std::string, Dim> narrowed;
  for (const auto& [name, range] : ranges) {
    narrowed[name] = model.symbols().Fresh(name, range);
    if (range.low < range.high)
      SetMetadata(model.header(), "whittle.assumed_range." + name, fmt::format("{}..{}", range.low, range.high));
  }
  for (const Value* input : model.graph().inputs()) {
    const auto given = std::ranges::find(options.input_shapes, input->name(), &InputShape::name);
    if (given == options.input_shapes.end() && input->shape() == nullptr) continue;
    Shape shape = given != options.input_shapes.end() ? ShapeOf(given->sizes) : *input->shape();
    for (Dim& dim : shape) {
      if (narrowed.contains(dim.declared_name())) dim = narrowed[dim.declared_name()];
    }
    if (input->shape() != nullptr && shape == *input->shape()) continue;
    model.SetFacts(*input, {.type = input->type().WithShape(shape)});
    model.Declare(*input, Redeclared(input->declaration(), shape));
  }
  return {};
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
