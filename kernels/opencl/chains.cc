#include "kernels/opencl/chains.h"

#include <embedded_sources.h>

#include <algorithm>
#include <format>
#include <set>

namespace whittle::kernels::opencl {
namespace {

// What an elementwise step reads. Nothing for any other.
std::vector<View> ElementwiseOperands(const Step& step) {
  if (const auto* map = std::get_if<Map>(&step.primitive)) return map->operands;
  if (const auto* cast = std::get_if<Cast>(&step.primitive)) return {{.array = cast->from, .axes = {{step.count, 1}}}};
  const auto* copy = std::get_if<Copy>(&step.primitive);
  return copy == nullptr || TransposedAxis(copy->from) ? std::vector<View>() : std::vector{copy->from};
}

// Fills the array `name` with a work-item's elements of a view. Sizes stay out of the text, so layers share it.
std::string LoadStatement(const View& view, const std::string& type, const std::string& name, int vector) {
  const auto is_whole = [&](int64_t number) { return number % vector == 0; };
  const Axis& last = view.axes.back();
  const bool stays_in_row = view.axes.size() == 1 || is_whole(last.size);
  const bool is_aligned =
      is_whole(view.offset) && std::ranges::all_of(view.axes.begin(), view.axes.end() - 1, is_whole, &Axis::stride);
  const std::string start = view.axes.size() > 1
                                ? std::format("Locate(&{}_view, first)", name)
                                : std::format("{}_view.offset + {}", name, last.stride == 0 ? "0" : "first");
  if (stays_in_row && last.stride == 1 && is_aligned)
    return std::format("STORE_VECTOR(*(__global const VECTOR_OF({})*)({}_in + {}), 0, {});", type, name, start, name);
  if (stays_in_row && last.stride == 0)
    return std::format("STORE_VECTOR((VECTOR_OF({}))({}_in[{}]), 0, {});", type, name, start, name);
  return std::format("for (int i = 0; i < VECTOR; ++i) {0}[i] = {0}_in[Locate(&{0}_view, min(first + i, count - 1))];",
                     name);
}

// Writes the kernel of one chain.
class Writer {
 public:
  Writer(const Plan& plan, const Chain& chain, int vector) : plan_(plan), chain_(chain), vector_(vector) {}

  std::string Source() && {
    const std::string result = Compute(chain_.steps.back());
    std::string source = "#define GLOBAL __private\n" + std::string(embedded::conversions);
    for (const ScalarCode type : formula_types_) source += FormulasFor(type, TypeName(type));
    std::string step_parameters;
    for (size_t i = 0; i < chain_.steps.size(); ++i) step_parameters += std::format(", int step{}", i);
    // Elements past the count are computed from padding and stored in it, and their faults do not count.
    return source + std::format(R"(
__kernel void chain(long count{0}, __global VECTOR_OF({1})* out, __global int* first_fault{2}) {{
  const long first = get_global_id(0) * VECTOR;
  if (first >= count) return;
{3}  {1} results[VECTOR];
  int earliest = INT_MAX;
#pragma unroll
  for (int i = 0; i < VECTOR; ++i) {{
    int fault;
{4}    results[i] = {5};
  }}
  out[get_global_id(0)] = LOAD_VECTOR(0, results);
  if (earliest != INT_MAX) atomic_min(first_fault, earliest);
}}
)",
                                parameters_, TypeName(plan_.steps[chain_.steps.back()].type), step_parameters, loads_,
                                statements_, result);
  }

 private:
  // These two give an expression for element i. They meet the inputs in the order in which Grow listed them.
  std::string Read(const View& view) {
    if (std::ranges::contains(chain_.steps, view.array)) return Compute(view.array);
    const std::string name = std::format("x{}", input_count_++);
    const std::string type = TypeName(plan_.steps[view.array].type);
    parameters_ += std::format(", __global const {0}* {1}_in, View {1}_view", type, name);
    loads_ += std::format("  {} {}[VECTOR];\n  {}\n", type, name, LoadStatement(view, type, name, vector_));
    return name + "[i]";
  }

  std::string Compute(StepId id) {
    const Step& step = plan_.steps[id];
    std::vector<std::string> operands;
    for (const View& view : ElementwiseOperands(step)) operands.push_back(Read(view));
    if (std::holds_alternative<Copy>(step.primitive)) return operands.front();
    const auto place = std::ranges::find(chain_.steps, id) - chain_.steps.begin();
    const std::string name = std::format("v{}", place);
    statements_ += std::format("    {} {};\n    fault = kNoFault;\n", TypeName(step.type), name);
    if (const auto* map = std::get_if<Map>(&step.primitive)) {
      formula_types_.insert(step.type);
      operands.resize(3, "0");
      statements_ += std::format("    {} = Apply{}({}, {}, {}, {}, &fault);\n", name, TypeName(step.type), +map->op,
                                 operands[0], operands[1], operands[2]);
    } else {
      const ScalarCode from = plan_.steps[std::get<Cast>(step.primitive).from].type;
      statements_ += std::format("    Convert({}, &{}, {}, &{}, 0, &fault);\n", +from, operands[0], +step.type, name);
    }
    statements_ += std::format(
        "    if (fault != kNoFault && first + i < count) earliest = min(earliest, step{} * kFaultCodeCount + fault);\n",
        place);
    return name;
  }

  const Plan& plan_;
  const Chain& chain_;
  int vector_;
  int input_count_ = 0;
  std::set<ScalarCode> formula_types_;
  std::string parameters_;
  std::string loads_;
  std::string statements_;
};

}  // namespace

std::optional<size_t> TransposedAxis(const View& view) {
  constexpr int64_t kMinSide = 8;
  const auto runs = std::ranges::find(view.axes, 1, &Axis::stride);
  const bool pays = runs != view.axes.end() && runs->size >= kMinSide && view.axes.back().stride > 1 &&
                    view.axes.back().size >= kMinSide;
  return pays ? std::optional<size_t>(runs - view.axes.begin()) : std::nullopt;
}

Chains::Chains(const Plan& plan, const Tuning& tuning)
    : plan_(plan), readers_(plan.steps.size()), is_inside_(plan.steps.size()), chains_(plan.steps.size()) {
  // A kernel's arguments must fit 1 KiB, of which each input takes 152 bytes.
  constexpr size_t kMaxInputs = 6;
  for (const StepId result : plan.results) ++readers_[result];
  for (const Step& step : plan.steps) {
    for (const StepId operand : OperandsOf(step)) ++readers_[operand];
  }
  for (StepId id = plan.steps.size(); id-- > 0;) {
    const size_t operands = ElementwiseOperands(plan.steps[id]).size();
    size_t room = kMaxInputs - operands;
    if (!is_inside_[id] && operands > 0 && plan.steps[id].count >= tuning.min_chain_elements)
      Grow(chains_[id], id, room);
  }
}

// `room` is how many more inputs the chain can take.
void Chains::Grow(Chain& chain, StepId id, size_t& room) {
  constexpr size_t kMaxSteps = 16;
  chain.steps.insert(std::ranges::lower_bound(chain.steps, id), id);
  for (const View& view : ElementwiseOperands(plan_.steps[id])) {
    const Step& source = plan_.steps[view.array];
    const size_t operands = ElementwiseOperands(source).size();
    const bool is_read_whole = view.is_contiguous() && view.count() == source.count;
    if (operands == 0 || operands - 1 > room || !is_read_whole || readers_[view.array] > 1 ||
        chain.steps.size() == kMaxSteps) {
      chain.inputs.push_back(view);
      continue;
    }
    room -= operands - 1;
    is_inside_[view.array] = true;
    Grow(chain, view.array, room);
  }
}

Program Chains::ProgramOf(const Chain& chain, const Programs& programs) const {
  return programs.Of("chain", Writer(plan_, chain, programs.tuning().vector).Source(), programs.tuning().group);
}

}  // namespace whittle::kernels::opencl
