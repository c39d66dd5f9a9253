#include "tests/property/graph_writer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <numbers>
#include <random>

#include "core/ops/operands.h"
#include "core/ops/slicing.h"
#include "core/sym/symbol_table.h"
#include "tests/property/graph_text.h"

namespace whittle::test {
namespace {

// A float tensor. Its shape only guides the choice of what comes next: ONNX Runtime is the judge.
struct Item {
  int64_t rank() const { return std::ssize(shape); }

  std::string name;
  Shape shape;
};

class GraphWriter : GraphText {
 public:
  explicit GraphWriter(unsigned seed) : GraphText(seed, {12, 13, 14, 17, 18, 21}) {}

  std::string Write() {
    std::vector<std::string> inputs = {"bool flag"};
    for (const char* name : {"x", "z"}) {
      Shape shape(Between(1, 4));
      for (Dim& size : shape) size = OneOf<Dim>({symbols_.Named("N"), symbols_.Named("M"), 1, 2, 3, 4, 6});
      inputs.push_back(fmt::format("float{} {}", ToString(shape), name));
      items_.push_back({name, shape});
    }
    for (int64_t steps = Between(2, 9); steps > 0; --steps) {
      items_.push_back(Step(Between(0, 3) == 0 ? Any() : items_.back()));
      if (Between(0, 7) == 0) outputs_.push_back(Node("Abs", {Any().name}));
      if (Between(0, 3) == 0) outputs_.push_back(Node("Shape", {items_.back().name}));
    }
    outputs_.push_back(Node("Identity", {items_.back().name}));
    return Finish(inputs, 10);
  }

 private:
  Item Any() { return items_[Between(0, std::ssize(items_) - 1)]; }
  int64_t AnyAxis(const Item& x) { return Between(0, x.rank() - 1); }
  int64_t Spelt(int64_t axis, int64_t rank) { return axis - OneOf<int64_t>({0, rank}); }

  std::string Floats(const Ints& shape) {
    std::vector<double> values(CountElements(shape).value_or(0), OneOf({0.0, 1.0, 1.0, 0.5, -2.0}));
    if (Between(0, 1) == 0) std::ranges::generate(values, [&] { return static_cast<double>(Between(1, 8)) / 4; });
    return Constant("float", shape, values);
  }

  // One size of a tensor as a vector, in an exporter's spelling.
  std::string SizeOf(const Item& x, int64_t axis) {
    if (opset_ >= 15 && Between(0, 2) == 0)
      return Node("Shape", {x.name}, fmt::format("start = {}, end = {}", axis, axis + 1));
    const std::string shape = Node("Shape", {x.name});
    if (Between(0, 2) == 0) return Node("Slice", {shape, List({axis}), List({axis + 1})});
    return WithAxes("Unsqueeze", Node("Gather", {shape, Constant("int64", {}, Ints{Spelt(axis, x.rank())})}), {0}, 13);
  }

  Item Step(const Item& x) {
    static constexpr std::array kSteps = {
        &GraphWriter::Unary,    &GraphWriter::Binary,    &GraphWriter::Binary,   &GraphWriter::Transpose,
        &GraphWriter::Sandwich, &GraphWriter::Sandwich,  &GraphWriter::Sandwich, &GraphWriter::Reshape,
        &GraphWriter::Reshape,  &GraphWriter::UnitAxis,  &GraphWriter::Slice,    &GraphWriter::Halves,
        &GraphWriter::Join,     &GraphWriter::Reduce,    &GraphWriter::Layer,    &GraphWriter::Expand,
        &GraphWriter::Casts,    &GraphWriter::Branch,    &GraphWriter::Window,   &GraphWriter::Positions,
        &GraphWriter::Gate,     &GraphWriter::Normalize, &GraphWriter::Convolve, &GraphWriter::Dense,
        &GraphWriter::Unstack};
    if (x.rank() == 0) return UnitAxis(x);
    return (this->*(x.rank() > 5 ? &GraphWriter::Reduce : kSteps.at(Between(0, kSteps.size() - 1))))(x);
  }

  Item Unary(const Item& x) {
    const auto* op = OneOf({"Relu", "Neg", "Abs", "Tanh", "Elu", "Identity", "Dropout", "Clip", "Min", "Max"});
    const auto apply = [&](const std::string& input) {
      const size_t bounds = op == std::string_view("Clip") ? Between(1, 2) : op[0] == 'M' ? 1 : 0;
      Names inputs = {input};
      while (inputs.size() <= bounds) inputs.push_back(Floats({}));
      return Node(op, inputs);
    };
    const std::string once = apply(x.name);
    const int64_t kind = Between(0, 3);
    return {kind == 0 ? apply(once) : kind == 1 ? Node("Add", {once, apply(x.name)}) : once, x.shape};
  }

  Item Binary(const Item& x) {
    const auto* op = OneOf({"Add", "Sub", "Mul"});
    const Item other = Any();
    if (other.shape == x.shape && Between(0, 1) == 0) return {Node(op, {other.name, x.name}), x.shape};
    Ints shape;
    for (int64_t i = Between(0, x.rank()); i < x.rank(); ++i)
      shape.push_back(OneOf<int64_t>({1, x.shape[i].number().value_or(1)}));
    if (Between(0, 5) == 0) return {Node("Where", {Node("Not", {"flag"}), x.name, Floats(shape)}), x.shape};
    return {Node(op, Between(0, 3) == 0 ? Names{Floats(shape), x.name} : Names{x.name, Floats(shape)}), x.shape};
  }

  Item Permute(const Item& x, const Ints& perm) {
    Shape shape;
    for (const int64_t axis : perm) shape.push_back(x.shape[axis]);
    return {Node("Transpose", {x.name}, fmt::format("perm = {}", perm)), shape};
  }

  Ints AnyPermutation(const Item& x) {
    Ints perm = ops::AllAxes(x.rank());
    std::ranges::shuffle(perm, random_);
    return perm;
  }

  Item Transpose(const Item& x) { return Permute(x, AnyPermutation(x)); }

  // A change of layout, some steps, and the change back if it still fits.
  Item Sandwich(const Item& x) {
    const Ints perm = AnyPermutation(x);
    const int64_t kind = Between(0, 3);
    const Item moved = kind == 0 ? Reshape(x) : kind == 1 ? UnitAxis(x) : Permute(x, perm);
    Item y = items_.emplace_back(moved);
    static constexpr std::array kFillings = {&GraphWriter::Unary, &GraphWriter::Binary, &GraphWriter::Binary,
                                             &GraphWriter::Slice, &GraphWriter::Join,   &GraphWriter::Reduce,
                                             &GraphWriter::Layer, &GraphWriter::Halves};
    for (int64_t n = Between(0, 3); n > 0 && y.rank() > 0; --n)
      y = items_.emplace_back((this->*kFillings.at(Between(0, kFillings.size() - 1)))(y));
    if (kind < 2 && y.shape == moved.shape) return {Node("Reshape", {y.name, Node("Shape", {x.name})}), x.shape};
    if (y.rank() == 0) return y;
    if (kind < 2 || y.rank() != x.rank()) return kind == 1 ? UnitAxis(y) : Transpose(y);
    Ints inverse(perm.size());
    for (int64_t i = 0; i < x.rank(); ++i) inverse[perm[i]] = i;
    return Permute(y, inverse);
  }

  // Merges two axes, splits one, or swaps the sizes of two.
  Item Reshape(const Item& x) {
    const int64_t at = AnyAxis(x);
    Shape shape = x.shape;
    Names target;
    for (int64_t i = 0; i < x.rank(); ++i) {
      const auto number = shape[i].number();
      target.push_back(i < at && Between(0, 2) == 0  ? List({0})
                       : number && Between(0, 2) > 0 ? List({*number})
                                                     : SizeOf(x, i));
    }
    if (at + 1 < x.rank() && Between(0, 3) == 0) {
      std::swap(shape[at], shape[at + 1]);
      std::swap(target[at], target[at + 1]);
    } else if (at + 1 < x.rank() && Between(0, 2) > 0) {
      shape[at] = shape[at] * shape[at + 1];
      target[at] = Node("Mul", {target[at], target[at + 1]});
      shape.erase(shape.begin() + at + 1);
      target.erase(target.begin() + at + 1);
    } else {
      const int64_t factor = FloorDiv(shape[at], 2) * 2 == shape[at] ? 2 : 1;
      shape[at] = FloorDiv(shape[at], factor);
      target[at] = Node("Div", {target[at], List({factor})});
      shape.insert(shape.begin() + at + 1, factor);
      target.insert(target.begin() + at + 1, List({factor}));
    }
    const bool is_open = Between(0, 2) == 0;
    if (is_open) target[Between(0, std::ssize(target) - 1)] = List({-1});
    const bool allows_zero = !is_open && at == 0 && opset_ >= 14 && Between(0, 1) == 0;
    return {Node("Reshape", {x.name, Node("Concat", target, "axis = 0")}, allows_zero ? "allowzero = 1" : ""), shape};
  }

  Item UnitAxis(const Item& x) {
    Shape shape = x.shape;
    if (const auto unit = std::ranges::find(shape, Dim(1)); unit != shape.end() && Between(0, 2) > 0) {
      const int64_t axis = Spelt(unit - shape.begin(), x.rank());
      shape.erase(unit);
      return {WithAxes("Squeeze", x.name, {axis}, 13), shape};
    }
    const int64_t at = Between(0, x.rank());
    if (Between(0, 5) == 0) {
      return {Node("Flatten", {x.name}, fmt::format("axis = {}", at)),
              {Product(std::span(shape).first(at)), Product(std::span(shape).subspan(at))}};
    }
    shape.insert(shape.begin() + at, 1);
    return {WithAxes("Unsqueeze", x.name, {Spelt(at, x.rank() + 1)}, 13), shape};
  }

  Item Cut(const Item& x, int64_t axis, int64_t start, int64_t end, int64_t step) {
    Item y{Node("Slice", {x.name, List({start}), List({end}), List({Spelt(axis, x.rank())}), List({step})}), x.shape};
    y.shape[axis] = ops::Resolve({.start = start, .end = end, .step = step}, x.shape[axis]).count;
    return y;
  }

  Item Slice(const Item& x) {
    const int64_t axis = AnyAxis(x);
    const int64_t kind = Between(0, 5);
    if (kind == 0)
      return Cut(x, axis, OneOf<int64_t>({-1, -2, 1, 9, -9}), OneOf<int64_t>({-INT64_MAX, -3, 0}),
                 OneOf<int64_t>({-1, -2}));
    if (kind > 2)
      return Cut(x, axis, OneOf<int64_t>({0, 0, 1, -2}), OneOf<int64_t>({INT64_MAX, INT64_MAX, 3, -1}),
                 OneOf<int64_t>({1, 1, 2}));
    Item y = x;
    if (kind == 1) {
      const std::string end = Node("Sub", {SizeOf(x, AnyAxis(x)), List({Between(0, 1)})});
      y.shape[axis] = symbols_.Fresh();
      y.name = Node("Slice", {x.name, List({0}), end, List({axis})});
    } else {
      y.shape.erase(y.shape.begin() + axis);
      y.name = Node("Gather", {x.name, Constant("int64", {}, Ints{Between(-1, 0)})}, fmt::format("axis = {}", axis));
    }
    return y;
  }

  Item Halves(const Item& x) {
    const int64_t axis = AnyAxis(x);
    Names parts = {Cut(x, axis, 1, INT64_MAX, 1).name, Cut(x, axis, 0, 1, 1).name};
    if (Between(0, 1) == 0) std::ranges::reverse(parts);
    return {Node("Concat", parts, fmt::format("axis = {}", Spelt(axis, x.rank()))), x.shape};
  }

  Item Join(const Item& x) {
    const int64_t axis = AnyAxis(x);
    const int64_t amount = Between(0, 2);
    Item y = x;
    const int64_t kind = Between(0, 2);
    Ints list(kind == 0 ? 2 * x.rank() : x.rank(), kind == 0 ? 0 : 1);
    list[axis] += amount;
    y.shape[axis] = kind == 0 ? x.shape[axis] + amount : x.shape[axis] * (amount + 1);
    y.name = kind == 2 ? Node("Concat", Names(amount + 1, x.name), fmt::format("axis = {}", axis))
                       : Node(kind == 0 ? "Pad" : "Tile", {x.name, List(list)});
    return y;
  }

  // Its axes are never negative, since ONNX Runtime overlooks those on an empty input.
  Item Reduce(const Item& x) {
    const int64_t axis = AnyAxis(x);
    const int64_t keeps = Between(0, 1);
    const bool is_sum = Between(0, 1) == 0 || !ProvablyAtLeast(x.shape[axis], 1);
    Item y{WithAxes(is_sum ? "ReduceSum" : OneOf({"ReduceMax", "ReduceMean"}), x.name, {axis}, is_sum ? 13 : 18,
                    fmt::format("keepdims = {}", keeps)),
           x.shape};
    y.shape[axis] = 1;
    if (keeps == 0) y.shape.erase(y.shape.begin() + axis);
    return y;
  }

  Item Layer(const Item& x) {
    const int64_t width = x.shape.back().number().value_or(0);
    const int64_t kind = Between(0, 2);
    if (kind == 0 || width == 0)
      return {Node("Softmax", {x.name}, fmt::format("axis = {}", Spelt(AnyAxis(x), x.rank()))), x.shape};
    if (kind == 1 && opset_ >= 17)
      return {Node("LayerNormalization", {x.name, Floats({width})}, "epsilon = 0.5"), x.shape};
    Item y{Node("MatMul", {x.name, Floats({width, 2})}), x.shape};
    y.shape.back() = 2;
    return y;
  }

  Item Expand(const Item& x) {
    std::string target = Node("Shape", {x.name});
    if (Between(0, 1) == 0) target = Node("Where", {Node("Equal", {target, List({-1})}), List({1}), target});
    const std::string wide = Node("Expand", {Between(0, 2) == 0 ? x.name : Floats({1}), target});
    return {Between(0, 1) == 0 ? Node("Add", {x.name, wide}) : wide, x.shape};
  }

  Item Casts(const Item& x) {
    return {Node("Cast", {Node("Cast", {x.name}, OneOf({"to = 1", "to = 11"}))}, "to = 1"), x.shape};
  }

  Item Branch(const Item& x) {
    const std::string size = SizeOf(x, AnyAxis(x));
    const std::string condition =
        Between(0, 2) == 0 ? "flag" : Node(OneOf({"Equal", "Greater"}), {size, List({Between(-1, 2)})});
    Names branches;
    for (const char* side : {"then_branch", "else_branch"}) {
      const std::string outer = std::exchange(body_, "");
      const size_t visible = items_.size();
      const Item inner = Step(x);
      const std::string result = Node("Identity", {inner.shape == x.shape ? inner.name : x.name});
      branches.push_back(fmt::format("{} = b () => ({}) {{\n{}}}", side, result, std::exchange(body_, outer)));
      items_.resize(visible);
    }
    return {Node("If", {condition}, fmt::to_string(fmt::join(branches, ", "))), x.shape};
  }

  Item Window(const Item& x) {
    const int64_t channels = x.rank() == 3 ? x.shape[1].number().value_or(0) : 0;
    if (channels == 0) return Transpose(x);
    const int64_t reach = Between(1, 3);
    const auto op = OneOf<std::string_view>({"Conv", "ConvTranspose", "MaxPool"});
    // ONNX Runtime crashes on a ConvTranspose that makes something of an empty axis, which full padding rules out.
    const int64_t padding = op == "ConvTranspose" ? reach - 1 : Between(0, reach - 1);
    const std::string walk =
        fmt::format("kernel_shape = [{0}], strides = [{1}], pads = [{2}, {2}]", reach, Between(1, 2), padding);

    return {Node(op, op[0] == 'C' ? Names{x.name, Floats({channels, channels, reach})} : Names{x.name}, walk),
            {x.shape[0], channels, symbols_.Fresh()}};
  }

  // The number that a pattern needs, or now and then one that just misses.
  std::string About(double number) {
    return Constant("float", {}, std::vector{Between(0, 9) == 0 ? number * 1.25 : number});
  }

  std::string EitherWay(std::string_view op, const std::string& a, const std::string& b) {
    return Node(op, Between(0, 1) == 0 ? Names{a, b} : Names{b, a});
  }

  Item Gate(const Item& x) {
    const int64_t kind = Between(0, 2);
    if (kind == 0) return {EitherWay("Mul", x.name, Node("Sigmoid", {EitherWay("Mul", x.name, About(1.5))})), x.shape};
    const std::string gate =
        kind == 1 ? EitherWay("Add", Node("Erf", {Node("Div", {x.name, About(std::numbers::sqrt2)})}), About(1))
                  : Node("Clip", {EitherWay("Add", x.name, About(3)), About(0), About(6)});
    Names factors = {x.name, gate, About(kind == 1 ? 0.5 : 1.0 / 6)};
    std::ranges::shuffle(factors, random_);
    return {EitherWay("Mul", Node("Mul", {factors[0], factors[1]}), factors[2]), x.shape};
  }

  Item Normalize(const Item& x) {
    const int64_t axis = Between(0, 3) == 0 ? AnyAxis(x) : x.rank() - 1;
    const auto mean = [&](const std::string& input) { return WithAxes("ReduceMean", input, {axis}, 18); };
    const std::string centred = Between(0, 2) == 0 ? x.name : Node("Sub", {x.name, mean(x.name)});
    const std::string spread = Node("Sqrt", {EitherWay("Add", mean(Node("Mul", {centred, centred})), About(0.5))});
    const std::string quotient =
        Between(0, 1) == 0 ? Node("Div", {centred, spread}) : EitherWay("Mul", centred, Node("Reciprocal", {spread}));
    return ByChannel({quotient, x.shape}, x.rank() - 1);
  }

  // Up to two scales or shifts along an axis.
  Item ByChannel(Item x, int64_t axis) {
    const int64_t channels = x.shape[axis].number().value_or(0);
    for (int64_t steps = channels == 0 ? 0 : Between(0, 2); steps > 0; --steps) {
      Ints shape(Between(0, 3) == 0 ? 0 : x.rank() - axis, 1);
      if (!shape.empty()) shape.front() = channels;
      const auto vector = [&] { return Floats({channels}); };
      x.name = axis == 1 && Between(0, 2) == 0
                   ? Node("BatchNormalization", {x.name, vector(), vector(), vector(),
                                                 Constant("float", {channels}, std::vector(channels, 2.0))})
                   : EitherWay(OneOf({"Add", "Sub", "Mul"}), x.name, Floats(shape));
    }
    return x;
  }

  Item Convolve(const Item& input) {
    const int64_t channels = input.rank() == 3 ? input.shape[1].number().value_or(0) : 0;
    if (channels == 0) return Dense(input);
    Item x = ByChannel(input, 1);
    const bool is_transposed = Between(0, 3) == 0;
    if (!is_transposed && Between(0, 2) == 0)
      x.name = Node("Pad", {x.name, List({0, 0, Between(0, 2), 0, 0, Between(0, 1)})});
    const auto groups = OneOf<int64_t>({1, channels % 2 == 0 ? 2 : 1, channels});
    const int64_t reach = Between(1, 2);
    Names inputs = {x.name, Floats({channels, channels / groups, reach})};
    if (Between(0, 1) == 0) inputs.push_back(Floats({channels}));
    const int64_t padding = is_transposed ? reach - 1 : Between(0, reach - 1);
    x.name = Node(is_transposed ? "ConvTranspose" : "Conv", inputs,
                  fmt::format("group = {0}, pads = [{1}, {1}]", groups, padding));
    x.shape[2] = symbols_.Fresh();
    return ByChannel(x, 1);
  }

  Item Dense(const Item& input) {
    const int64_t width = input.shape.back().number().value_or(0);
    if (width == 0) return Gate(input);
    Item x = ByChannel(input, input.rank() - 1);
    const int64_t is_transposed = Between(0, 1);
    x.name = x.rank() == 2 && Between(0, 1) == 0
                 ? Node("Gemm", {x.name, Floats(is_transposed == 1 ? Ints{3, width} : Ints{width, 3}), Floats({3})},
                        fmt::format("alpha = 0.5, beta = 2.0, transB = {}", is_transposed))
                 : Node("MatMul", {x.name, Floats({width, 3})});
    x.shape.back() = 3;
    return ByChannel(x, x.rank() - 1);
  }

  // The difference of the two places on an axis.
  Item Unstack(const Item& input) {
    Item x = Reshape(input);
    if (Between(0, 1) == 0) x = Transpose(x);
    const auto axis = std::ranges::find(x.shape, Dim(2)) - x.shape.begin();
    if (axis == x.rank()) return x;
    const auto pick = [&](int64_t place) {
      return Node("Gather", {x.name, Constant("int64", {}, Ints{place})}, fmt::format("axis = {}", axis));
    };
    x.shape.erase(x.shape.begin() + axis);
    return {Node("Sub", {pick(0), pick(OneOf<int64_t>({1, -1, 0}))}), x.shape};
  }

  // Adds numbers that come from the sizes.
  Item Positions(const Item& x) {
    const std::string length = WithAxes("Squeeze", SizeOf(x, x.rank() - 1), {0}, 13);
    const auto scalar = [&](int64_t value) { return Constant("int64", {}, Ints{value}); };
    const std::string numbers = Between(0, 1) == 0 ? Node("Range", {scalar(0), length, scalar(1)})
                                                   : Node(OneOf({"Div", "Mod", "Min", "Max"}),
                                                          {Node("Sub", {length, scalar(Between(-1, 2))}), scalar(2)});
    return {Node("Add", {x.name, Node("Cast", {numbers}, "to = 1")}), x.shape};
  }

  SymbolTable symbols_;
  std::vector<Item> items_;
};

}  // namespace

std::string RandomGraph(unsigned seed) { return GraphWriter(seed).Write(); }

}  // namespace whittle::test
