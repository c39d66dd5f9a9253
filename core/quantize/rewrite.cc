#include "core/quantize/rewrite.h"

#include <map>
#include <ranges>

#include "core/ops/views.h"
#include "core/quantize/stored_weight.h"

namespace whittle::quantize {
namespace {

using Role = Site::Role;

const Value& MaxOfEachRow(NodeWriter& writer, const Value& x) {
  constexpr int64_t kAxesAreOperand = 18;
  if (writer.opset() >= kAxesAreOperand) return writer.Add("ReduceMax", {&x, &writer.IntsConstant({-1})});
  return writer.Add("ReduceMax", {&x}, {{"axes", Ints{-1}}});
}

const Value& Times(NodeWriter& writer, const Value& x, float factor, DType dtype) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): values live in the model.
  if (factor == 1) return x;
  return writer.Mul(
      x, writer.Cast(writer.Constant(Tensor::Filled(DType::kFloat, {}, factor), "factor"), DType::kFloat, dtype));
}

class Rewriter {
 public:
  Rewriter(const Model& original, const Plan& plan, const Forms& forms, const Encoder& encoder)
      : plan_(plan), forms_(forms), encoder_(encoder), model_(original.Clone()), nodes_(original.node_id_limit()) {}

  Result<std::unique_ptr<Model>> Run() && {
    const std::vector<const Node*> in_order = NodesUnder(model_->graph(), Sealed::kSkip);
    for (const Node* node : in_order) nodes_[node->id()] = node;
    for (const auto& [group, absorbers] : std::views::zip(plan_.groups, plan_.absorbers)) {
      for (const Absorber& absorber : absorbers.value_or(std::vector<Absorber>())) {
        for (const auto& [node, slot] : absorber.vectors) WHITTLE_TRY(Divide(*nodes_[node->id()], slot, group.factors));
      }
    }
    std::multimap<size_t, std::pair<size_t, const Site*>> sites;
    for (size_t number = 0; number < plan_.weights.size(); ++number) {
      if (forms_[number] != Form::kFloat) Store(number);
      for (const Site& site : plan_.weights[number].sites) sites.emplace(site.node->id(), std::pair(number, &site));
    }
    // In this order, what several products share comes before all of them.
    for (const Node* node : in_order) {
      for (auto [at, end] = sites.equal_range(node->id()); at != end; ++at)
        Rewrite(at->second.first, *at->second.second);
    }
    return std::move(model_);
  }

 private:
  // A product's input, as its group prepares it in one graph.
  struct Prepared {
    const Value* smoothed = nullptr;
    const Node* quantized = nullptr;
    const Value* row_scales = nullptr;
  };

  Result<> Divide(const Node& node, size_t slot, const Floats& factors) {
    const Value& constant = *node.input(slot);
    Floats values(factors.size());
    WHITTLE_TRY(constant.contents()->bytes().ReadAt(0, std::as_writable_bytes(std::span(values))));
    for (auto&& [value, factor] : std::views::zip(values, factors)) value /= factor;
    const Value& divided =
        model_->NewConstant(constant.name() + "_smoothed", Tensor::OfFloats(constant.contents()->shape(), values));
    model_->Insert(divided, *constant.graph());
    NodeWriter(*model_, node).SetOperand(slot, divided);
    return {};
  }

  void Store(size_t number) {
    const std::vector<Site>& sites = plan_.weights[number].sites;
    const Graph* home = nodes_[sites.front().node->id()]->graph();
    for (const Site& site : sites) home = &CommonGraph(*home, *nodes_[site.node->id()]->graph());
    stored_.try_emplace(number, *model_, *home, plan_, number, forms_[number], encoder_.Get(number, forms_[number]));
  }

  void Rewrite(size_t number, const Site& site) {
    NodeWriter writer(*model_, *nodes_[site.node->id()]);
    const DType dtype = site.operand().dtype();
    if (forms_[number] == Form::kFloat) {
      if (site.role == Role::kProduct && !plan_.weights[number].is_kept()) RescaleFloats(number, writer, dtype);
    } else if (site.role == Role::kProduct) {
      RewriteProduct(number, writer, dtype);
    } else if (site.role == Role::kLookup) {
      writer.Finish(stored_.at(number).LookUp(writer, *writer.position().input(1), dtype));
    } else if (forms_[number] == Form::kDynamic8) {
      RewriteConv(stored_.at(number), writer, dtype);
    } else {
      writer.SetOperand(site.slot, stored_.at(number).Restore(writer, dtype));
    }
  }

  bool IsAbsorbed(size_t weight) const {
    return plan_.group_numbers[weight]
        .transform([&](size_t group) { return plan_.absorbers[group].has_value(); })
        .value_or(false);
  }

  // Factors that were folded hold for all widths. Runtimes multiply them into the weight on loading.
  void RescaleFloats(size_t number, NodeWriter& writer, DType dtype) {
    const bool has_rows_first = ops::Gemm(writer.position()).transposes_b();
    const auto rescale = [&](std::span<const float> factors, bool is_first_axis) {
      if (factors.empty()) return;
      const Tensor tensor =
          Tensor::OfFloats(is_first_axis ? Ints{std::ssize(factors), 1} : Ints{std::ssize(factors)}, factors);
      writer.SetOperand(1, writer.Mul(*writer.position().input(1),
                                      writer.Cast(writer.Constant(tensor, "factors"), DType::kFloat, dtype)));
    };
    if (IsAbsorbed(number)) rescale(plan_.ColumnFactorsOf(number), !has_rows_first);
    rescale(plan_.RowFactorsOf(number), has_rows_first);
  }

  // With factors, or for integers, it is float32 whatever `dtype` is.
  Prepared& Prepare(size_t number, NodeWriter& writer, DType dtype) {
    const Value& x = *writer.position().input(0);
    Prepared& prepared = prepared_[{&x, writer.position().graph()}];
    if (prepared.smoothed != nullptr) return prepared;
    prepared.smoothed = &writer.Cast(x, dtype, DType::kFloat);
    if (const std::span factors = plan_.ColumnFactorsOf(number); !factors.empty() && !IsAbsorbed(number)) {
      prepared.smoothed = &writer.Mul(
          *prepared.smoothed, writer.Constant(Tensor::OfFloats({std::ssize(factors)}, Inverses(factors)), "factors"));
    }
    return prepared;
  }

  static void Quantize(Prepared& input, bool scales_rows, NodeWriter& writer) {
    const Value* x = input.smoothed;
    if (scales_rows) {
      // For a row of zeros.
      const Value& least = writer.Constant(Tensor::Filled(DType::kFloat, {}, 0x1p-100), "least");
      input.row_scales = &writer.Add("Max", {&MaxOfEachRow(writer, writer.Add("Abs", {x})), &least});
      x = &writer.Add("Div", {x, input.row_scales});
    }
    input.quantized = &writer.AddNode("DynamicQuantizeLinear", {x}, {}, 3);
  }

  const Value& Multiply(size_t number, NodeWriter& writer, DType dtype) {
    const StoredWeight& stored = stored_.at(number);
    const bool is_dynamic = forms_[number] == Form::kDynamic8;
    if (!is_dynamic && plan_.ColumnFactorsOf(number).empty())
      return stored.Multiply(writer, *writer.position().input(0), dtype);
    Prepared& input = Prepare(number, writer, dtype);
    if (!is_dynamic) return writer.Cast(stored.Multiply(writer, *input.smoothed, DType::kFloat), DType::kFloat, dtype);
    if (input.quantized == nullptr) Quantize(input, plan_.GroupOf(number)->scales_rows, writer);
    const Value& product = stored.MultiplyIntegers(writer, *input.quantized);
    return writer.Cast(input.row_scales == nullptr ? product : writer.Mul(product, *input.row_scales), DType::kFloat,
                       dtype);
  }

  void RewriteProduct(size_t number, NodeWriter& writer, DType dtype) {
    const ops::Gemm gemm(writer.position());
    const Value& product = Times(writer, Multiply(number, writer, dtype), gemm.alpha(), dtype);
    if (gemm.c() == nullptr || gemm.beta() == 0) return writer.Finish(product);
    writer.Finish(writer.Add("Add", {&product, &Times(writer, *gemm.c(), gemm.beta(), dtype)}));
  }

  static void RewriteConv(const StoredWeight& stored, NodeWriter& writer, DType dtype) {
    const ops::Conv conv(writer.position());
    const Node& quantized =
        writer.AddNode("DynamicQuantizeLinear", {&writer.Cast(conv.x(), dtype, DType::kFloat)}, {}, 3);
    const Value& result = writer.Cast(stored.ConvolveIntegers(writer, quantized), DType::kFloat, dtype);
    if (conv.bias() == nullptr) return writer.Finish(result);
    writer.Finish(writer.Add("Add", {&result, &writer.Add("Reshape", {conv.bias(), &writer.IntsConstant({-1, 1})})}));
  }

  const Plan& plan_;
  const Forms& forms_;
  const Encoder& encoder_;
  std::unique_ptr<Model> model_;
  std::vector<const Node*> nodes_;  // The copy's, by id.
  std::map<size_t, StoredWeight> stored_;
  std::map<std::pair<const Value*, const Graph*>, Prepared> prepared_;
};

}  // namespace

Result<std::unique_ptr<Model>> Rewrite(const Model& model, const Plan& plan, const Forms& forms,
                                       const Encoder& encoder) {
  return Rewriter(model, plan, forms, encoder).Run();
}

}  // namespace whittle::quantize
