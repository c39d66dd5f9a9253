#include "core/interface/bind.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "core/base/text.h"
#include "core/interface/fixed_sizes.h"
#include "core/numpy/fit.h"
#include "core/numpy/npy.h"
#include "core/tensor/numbers.h"

namespace whittle {
namespace {

Result<const Value*> FindInput(const Graph& graph, const std::string& name) {
  const auto found = std::ranges::find(graph.inputs(), name, &Value::name);
  if (found != graph.inputs().end()) return *found;
  const std::vector<std::string_view> names(std::from_range, std::views::transform(graph.inputs(), &Value::name));
  return Fail(Reason::kOptionInvalid,
              fmt::format("the model has no input {} to bind; {}", Quoted(name),
                          names.empty() ? "none is left" : "the nearest is " + Quoted(Nearest(name, names))));
}

Result<Tensor> ReadArray(const Binding& binding, const OpenAttachment& open) {
  if (binding.file.empty() == binding.npy.empty())
    return Fail(Reason::kOptionInvalid,
                "the binding of " + Quoted(binding.name) + " needs one array; give `file` or `npy`");
  const auto file = binding.file.empty() ? nullptr : WHITTLE_TRY(open(binding.file));
  return numpy::ParseNpy(file ? WHITTLE_TRY(file->Read(0, file->size())) : binding.npy)
      .transform_error([&](const std::string& fault) {
        return Error{Reason::kOptionInvalid,
                     fmt::format("the array for {} {}; save plain numbers or strings with numpy.save",
                                 Quoted(binding.name), fault)};
      });
}

}  // namespace

Result<> Bind(Model& model, std::span<const Binding> bindings, const OpenAttachment& open) {
  for (const Binding& binding : bindings) {
    const Value& input = *WHITTLE_TRY(FindInput(model.graph(), binding.name));
    Tensor array = WHITTLE_TRY(numpy::FitTo(input, WHITTLE_TRY(ReadArray(binding, open)), "the array for"));
    if (input.dtype() == DType::kBfloat16) array = NarrowToBfloat16(array);
    WHITTLE_TRY(FixSizes(model, {.input_shapes = {{.name = binding.name, .sizes = array.shape()}}}));
    const Value& constant = model.NewConstant(binding.name, std::move(array));
    model.Insert(constant, model.graph());
    model.ReplaceUses(input, constant);
    model.Erase(input);
  }
  return {};
}

}  // namespace whittle
