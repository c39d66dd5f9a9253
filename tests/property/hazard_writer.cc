#include "tests/property/hazard_writer.h"

#include <array>
#include <functional>
#include <limits>

#include "tests/property/graph_text.h"

namespace whittle::test {
namespace {

class HazardWriter : GraphText {
 public:
  explicit HazardWriter(unsigned seed) : GraphText(seed, {8, 9, 10, 11, 13, 17, 19, 21, 23}) {}

  std::string Write() {
    static constexpr std::array kHazards = {
        &HazardWriter::Guard,        &HazardWriter::Rounding,   &HazardWriter::ScaledSize, &HazardWriter::HalfLayer,
        &HazardWriter::ExtremeLayer, &HazardWriter::Divisor,    &HazardWriter::Wrapping,   &HazardWriter::DeadBody,
        &HazardWriter::LiveBody,     &HazardWriter::RareLayout, &HazardWriter::Flattening, &HazardWriter::Attention,
        &HazardWriter::Clamp,        &HazardWriter::Quantizer,  &HazardWriter::Folded,     &HazardWriter::Retired};
    const int64_t ir_version = opset_ == 8 ? 3 : opset_ < 23 ? 10 : 11;
    has_constant_nodes_ = ir_version == 3 || Between(0, 2) == 0;
    for (int64_t count = Between(1, 2); count > 0; --count)
      outputs_.push_back((this->*kHazards.at(Between(0, kHazards.size() - 1)))());
    return Finish({"bool flag", "float[N,6] x", "float[N,M] z"}, ir_version);
  }

 private:
  std::string Real(double value) { return Constant("float", {}, std::vector{value}); }
  std::string Reals(const Ints& shape, double value) {
    std::vector<double> values(CountElements(shape).value_or(0));
    for (double& each : values) each = value * static_cast<double>(Between(2, 4)) / 4;
    return Constant("float", shape, values);
  }
  std::string Cast(const std::string& x, DType dtype) {
    return Node("Cast", {x}, fmt::format("to = {}", static_cast<int>(dtype)));
  }
  std::string Clip(const std::string& x, double low, double high) {
    if (opset_ >= 11) return Node("Clip", {x, Real(low), Real(high)});
    return Node("Clip", {x}, fmt::format("min = {:.1f}, max = {:.1f}", low, high));
  }
  std::string SizeOf(const std::string& x, int64_t axis) { return Node("Gather", {Node("Shape", {x}), List({axis})}); }
  // Whole numbers from -1 to 1, which hit the edges that noise misses.
  std::string Steps() { return Node("Floor", {Clip("x", -1, 1)}); }
  // A condition that is false in every run, and that nothing can decide.
  std::string Never() { return Node("And", {"flag", Node("Not", {"flag"})}); }

  std::string Body(const std::string& attribute, const std::string& inputs, const std::function<Names()>& write) {
    const std::string outer = std::exchange(body_, "");
    const Names outputs = write();
    return fmt::format("{} = b ({}) => ({}) {{\n{}}}", attribute, inputs, fmt::join(outputs, ", "),
                       std::exchange(body_, outer));
  }

  std::string If(const std::string& condition, const std::function<Names()>& yes, const std::function<Names()>& no) {
    const std::string first = Body("then_branch", "", yes);
    return Node("If", {condition}, first + ", " + Body("else_branch", "", no));
  }

  std::string Loop(const std::string& trips, const std::function<std::string(const std::string& state)>& step) {
    const std::string name = NewName();
    const std::string body = Body("body", fmt::format("int64 {0}i, bool {0}c, float[N,6] {0}s", name),
                                  [&] { return Names{Node("Identity", {name + "c"}), step(name + "s")}; });
    return Node("Loop", {trips, Constant("bool", {}, Ints{1}), "x"}, body);
  }

  // Log(x + 1 + epsilon), where the 1 may be a layer's bias.
  std::string Guard() {
    std::vector<double> identity(36);
    for (size_t i = 0; i < identity.size(); i += 7) identity[i] = 1;
    const Names layer = {Steps(), Constant("float", {6, 6}, identity), Constant("float", {6}, std::vector(6, 1.0))};
    const std::string shifted = Between(0, 1) == 0 ? Node("Gemm", layer) : Node("Add", {layer[0], Real(1)});
    return Node("Log", {Node("Add", {shifted, Real(OneOf({1e-12, 1e-8, 1e-6, 0.25}))})});
  }

  std::string Rounding() {
    const double offset = OneOf({12582912.0, 786432.0, 3.0});
    const std::string raised = Node("Add", {"x", Real(offset)});
    const std::string rounded =
        Between(0, 1) == 0 ? Node("Sub", {raised, Real(offset)}) : Node("Add", {raised, Real(-offset)});
    return Between(0, 1) == 0 ? Clip(rounded, 0, 1) : rounded;
  }

  std::string ScaledSize() {
    const auto base = OneOf<int64_t>({720, 360, 49, 1080});
    const std::string size = Cast(Node("Mul", {SizeOf("z", 1), List({base})}), DType::kFloat);
    const std::string scaled =
        Node("Div", {Node("Mul", {size, Real(OneOf({416.0, 13.0, 608.0}))}), Real(static_cast<double>(base))});
    return Between(0, 2) == 0 ? Cast(scaled, DType::kInt64) : Node(OneOf({"Ceil", "Floor"}), {scaled});
  }

  std::string HalfLayer() {
    const auto half = [&](const std::string& x) { return Cast(x, DType::kFloat16); };
    if (Between(0, 1) == 0) {
      const std::string shifted = Node("Add", {half(Node("Sub", {Steps(), Real(4)})), half(Real(4))});
      return Cast(Node("Gemm", {shifted, half(Reals({6, 1}, OneOf({4096.0, 1.0}))), half(Reals({1}, 1))}),
                  DType::kFloat);
    }
    const std::string scale = half(Real(OneOf({1024.0, 2.0})));
    const std::string input = Node("Div", {half(Node("Mul", {Node("Abs", {Steps()}), Real(8192)})), scale});
    const std::string product = Node("Div", {Node("MatMul", {input, half(Reals({6, 1}, 0x1p-6))}), scale});
    return Node("Mul", {Cast(product, DType::kFloat), Real(1024)});
  }

  std::string ExtremeLayer() {
    const std::string input = Node("Mul", {Node("Abs", {"x"}), Real(1e-30)});
    return Node("Mul", {Node("MatMul", {input, Reals({6, 2}, OneOf({1e30, 1e36}))}), Real(OneOf({1e4, 1e10}))});
  }

  std::string Divisor() {
    const std::string count = Node("Expand", {Node("Size", {"z"}), Node("Shape", {"z"})});
    return Node("Div", {Cast(Node("Mul", {"z", Real(16)}), DType::kInt64), count});
  }

  std::string Wrapping() {
    const std::string factor = List({1000000007});
    std::string product = Node("Mul", {SizeOf("z", 0), SizeOf("z", 1)});
    for (int64_t squares = Between(1, 4); squares > 0; --squares) product = Node("Mul", {product, product});
    const std::string scaled = Node("Mul", {product, factor});
    return Node(opset_ >= 10 ? "Mod" : "Div", {scaled, factor});
  }

  // A node that could never run, on sizes that only folding makes plain.
  std::string Mismatch(const std::string& split) {
    switch (Between(0, 5)) {
      case 0:
        return Node("Add", {split, Reals({4}, 1)});
      case 1:
        return WithAxes("Squeeze", split, {1}, 13);
      case 2:
        return Node("Transpose", {split}, "perm = [1,0,3,2]");
      case 3:
        return Node("Concat", {split, Reals({1, 5, 5}, 1)}, "axis = 0");
      case 4:
        return Node("GatherElements", {split, List({0})}, "axis = 4");
      default:
        return Cast(Node("Div", {Cast(split, DType::kInt64), Node("Sub", {SizeOf("x", 1), List({6})})}), DType::kFloat);
    }
  }

  std::string DeadBody() {
    const std::string target = Node("Concat", {List({0, 2}), Node("Div", {SizeOf("x", 1), List({2})})}, "axis = 0");
    const std::string split = Node("Reshape", {"x", target});
    const auto step = [&](const std::string& state) {
      return Node("Add", {state, Node("ReduceMax", {Mismatch(split)}, "keepdims = 0")});
    };
    if (Between(0, 1) == 0) return Loop(Cast(Never(), DType::kInt64), step);
    return If(Never(), [&] { return Names{step("x")}; }, [&] { return Names{Node("Neg", {"x"})}; });
  }

  std::string LiveBody() {
    const auto step = [&](const std::string& state) { return Node("Mul", {Node("Sin", {state}), Real(2)}); };
    if (Between(0, 1) == 0) return Loop(Constant("int64", {}, Ints{Between(0, 3)}), step);
    const std::string repeats = Node("Div", {List({2, 4}), List({2, 2})});
    return If("flag", [&] { return Names{Node("Tile", {"x", repeats})}; }, [&] { return Names{step("x")}; });
  }

  std::string RareLayout() {
    const std::string sum = Node("Add", {Node("Transpose", {"x"}), Node("Transpose", {Steps()})});
    if (opset_ >= 21 && Between(0, 1) == 0) {
      const Names grid = {Real(0.5), Constant(OneOf({"int4", "uint4"}), {}, Ints{0})};
      const std::string codes = Node("QuantizeLinear", {WithAxes("Unsqueeze", "x", {0}, 13), grid[0], grid[1]});
      const std::string reals =
          Node("DequantizeLinear", {Node("Transpose", {codes}, "perm = [1,0,2]"), grid[0], grid[1]});
      outputs_.push_back(Node("Shape", {reals}));
      return reals;
    }
    const DType rare = opset_ >= 19 ? OneOf({DType::kFloat8E4M3Fn, DType::kFloat8E5M2, DType::kInt16})
                                    : OneOf({DType::kInt16, DType::kBool, DType::kInt8});
    return Cast(Cast(sum, rare), DType::kFloat);
  }

  std::string Flattening() {
    const std::string data = Cast(Node("Mul", {WithAxes("Unsqueeze", "z", {2}, 13), Real(8)}),
                                  OneOf({DType::kInt64, DType::kBool, DType::kDouble}));
    const std::string wide = Node("Concat", {data, data}, "axis = 2");
    return Node("Reshape", {wide, Node("Mul", {Node("Gather", {Node("Shape", {wide}), List({0, 1})}), List({1, 2})})});
  }

  std::string Attention() {
    const DType dtype = OneOf({DType::kFloat, DType::kFloat16});
    const std::string q = Cast(WithAxes("Unsqueeze", Steps(), {0, 1}, 13), dtype);
    std::string scores = Node("MatMul", {q, Node("Transpose", {q}, "perm = [0,1,3,2]")});
    const auto fill = OneOf<double>({-1e9, -1e4, std::numeric_limits<float>::lowest()});
    // With the flag set, these hide every row.
    for (int64_t masks = Between(0, 2); masks > 0; --masks)
      scores = Node("Add", {scores, Cast(Node("Mul", {Cast("flag", DType::kFloat), Real(fill)}), dtype)});
    return Node("IsNaN", {Cast(Node("MatMul", {Node("Softmax", {scores}, "axis = 3"), q}), DType::kFloat)});
  }

  std::string Clamp() {
    const std::string line = Between(0, 1) == 0 ? "x" : Node("Add", {"x", Real(3)});
    return Node("Div", {Clip(line, 0, 6), Real(6)});
  }

  // The scales bring whole numbers to just the middle between two steps.
  std::string Quantizer() {
    if (opset_ < 10) return Node("Shape", {Reals({2, 3}, 1)});
    const double base = OneOf({49.0, 41.0, 47.0, 55.0});
    const std::string scaled = Node("Div", {Node("Mul", {Node("Mul", {Steps(), Real(base)}), Real(1.5)}), Real(base)});
    const Names grid = {Real(1), Constant(OneOf({"int8", "uint8"}), {}, Ints{2})};
    const std::string reals =
        Node("DequantizeLinear", {Node("QuantizeLinear", {scaled, grid[0], grid[1]}), grid[0], grid[1]});
    return Between(0, 1) == 0 ? reals : Node("Transpose", {reals});
  }

  // A node on constants, at an edge on which runtimes have gone wrong.
  std::string Folded() {
    const int64_t kind = Between(0, 4);
    if (kind == 0 && opset_ >= 19) return Node("Pad", {Reals({2}, 4), List({Between(1, 5), 1})}, R"(mode = "wrap")");
    if (kind == 1 && opset_ >= 17)
      return Node("LayerNormalization", {Constant("float", {1, 4}, Ints{10000, 10001, 10002, 10003}), Reals({4}, 1)});
    if (kind == 2) return Node("PRelu", {Constant("float", {2}, Names{"inf", "-1"}), Reals({2}, 0.25)});
    if (kind == 3) return Node("ReduceL2", {Constant("int32", {2}, Ints{30000, 40000})});
    return Node("AveragePool", {Reals({1, 1, 3, 3}, 4)},
                "kernel_shape = [3,1], pads = [1,0,1,0], count_include_pad = 1");
  }

  std::string Retired() {
    if (opset_ >= 10) return Node("Shape", {Reals({2, 3}, 1)});
    return Node(OneOf({"Affine", "ScaledTanh", "ParametricSoftplus"}), {"x"}, "alpha = 1.5, beta = 0.5");
  }
};

}  // namespace

std::string HazardGraph(unsigned seed) { return HazardWriter(seed).Write(); }

}  // namespace whittle::test
