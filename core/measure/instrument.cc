#include "core/measure/instrument.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "core/ops/op_def.h"
#include "core/runtime/measuring.h"

namespace whittle::measure {
namespace {

// Null for a value that stays in the model.
const char* FetchFor(const Value* value) {
  constexpr int64_t kMinElements = int64_t{1} << 14;
  const Tensor* weight = value != nullptr && value->role() == Value::Role::kConstant ? value->contents() : nullptr;
  if (weight == nullptr || weight->count() < kMinElements || weight->bytes().file() == nullptr) return nullptr;
  const auto* fetch = std::ranges::find(runtime::kFetches, IsHalf(weight->dtype()) ? DType::kFloat : weight->dtype(),
                                        &runtime::Fetch::gives);
  return fetch == runtime::kFetches.end() ? nullptr : fetch->op_type;
}

// A weight that a Loop reads is fetched once, before it. Each branch of an If fetches for itself.
std::vector<const Node*> ReadersServedBefore(const Node& node) {
  std::vector readers = {&node};
  for (const Graph* body : node.op() == Op::kIf ? std::vector<const Graph*>() : node.bodies()) {
    readers.append_range(NodesUnder(*body, Sealed::kInclude));
    for (const Graph* graph : GraphsUnder(*body, Sealed::kInclude)) readers.push_back(&graph->return_node());
  }
  return readers;
}

bool MayGiveContainer(const Node& node) {
  const std::string& name = node.op_type();
  return name.contains("Sequence") || name.contains("Optional") || name == "ZipMap" || !node.bodies().empty();
}

Operation MeasuringOperation(const char* op_type, std::vector<Attribute> attributes) {
  return {.op_type = op_type, .domain = runtime::kMeasuringDomain, .opset = 1, .attributes = std::move(attributes)};
}

class Instrumenter {
 public:
  Instrumenter(const Model& original, const Instruments& instruments)
      : instruments_(instruments), model_(original.Clone()) {}

  Instrumented Run() && {
    model_->header().Import(runtime::kMeasuringDomain, 1);
    for (const Value* input : model_->graph().inputs()) {
      if (instruments_.fed.contains(input->name())) model_->Pin(*input);
    }
    model_->FreezeDefaults();
    // Before any probe stands between a weight and its product.
    for (const Node* node : NodesUnder(model_->graph(), Sealed::kSkip)) {
      if (const auto block = RoundingBlockOf(*node); block && instruments_.rounds_blocks)
        rounding_blocks_[node] = *block;
    }
    Walk(model_->graph());
    for (const Graph* graph : GraphsUnder(model_->graph(), Sealed::kSkip)) {
      for (const Value* initializer : graph->initializers()) {
        if (initializer->use_count() == 0) model_->Erase(*initializer);
      }
    }
    return {.model = std::move(model_), .weight_files = std::move(weight_files_)};
  }

 private:
  void Walk(const Graph& graph) {
    std::vector<const Node*> nodes;
    for (const Node& node : graph.nodes()) nodes.push_back(&node);
    nodes.push_back(&graph.return_node());
    if (graph.owner() == nullptr) {
      const std::vector<const Value*> returned = graph.return_node().inputs();
      for (const Value* input : graph.inputs()) Probe(*input, input->dtype(), *nodes.front());
      // An output may have the name of the input that it is.
      model_->ReplaceOperation(graph.return_node(), graph.return_node().operation(), returned);
    }
    const Value* latest = nullptr;
    for (const Node* node : nodes) {
      FetchWeights(*node, latest);
      if (const auto tap = instruments_.taps.find(node->id()); tap != instruments_.taps.end())
        Intercept(*node, MeasuringOperation(runtime::kTap, {{"tap", tap->second}}));
      if (const auto block = rounding_blocks_.find(node); block != rounding_blocks_.end())
        Intercept(*node, MeasuringOperation(runtime::kRoundBlocks, {{"block", block->second}}));
      for (const Graph* body : node->bodies()) {
        if (!body->is_sealed()) Walk(*body);
      }
      for (const Value* output : node->outputs()) {
        if (output == nullptr || !output->is_needed()) continue;
        const DType dtype = output->type().is_complete() ? output->dtype() : GuessType(*node, *output);
        const Value* passed = ops::MovesData(*node) ? output : Probe(*output, dtype, *node->next());
        if (dtype == DType::kFloat || IsHalf(dtype)) latest = passed;
      }
    }
  }

  // Behind a vendor's operator no type is known. Its floats almost always have the type of its first float operand.
  DType GuessType(const Node& node, const Value& output) {
    if (MayGiveContainer(node)) return DType::kUndefined;
    for (const Value* input : node.inputs()) {
      const DType dtype = input == nullptr           ? DType::kUndefined
                          : guessed_.contains(input) ? guessed_.at(input)
                                                     : input->dtype();
      if (dtype == DType::kFloat || IsHalf(dtype)) return guessed_[&output] = dtype;
    }
    return DType::kUndefined;
  }

  // Gives what the value's consumers read from now on.
  const Value* Probe(const Value& value, DType dtype, const Node& position) {
    if (!IsHalf(dtype) && (instruments_.purpose == Purpose::kRounding || dtype != DType::kFloat)) return &value;
    const DType rounding = instruments_.purpose == Purpose::kRounding ? dtype : DType::kFloat;
    const Operation probe = MeasuringOperation(
        runtime::kProbe, {{"probe", static_cast<int64_t>(value.id())}, {"rounding", static_cast<int64_t>(rounding)}});
    const Value& probed = model_->InsertNew(probe, {}, "probed", position);
    guessed_[&probed] = dtype;
    model_->ReplaceUses(value, probed);
    model_->ReplaceOperation(*probed.producer(), probe, std::array{&value});
    return &probed;
  }

  // Its first operand goes through an operator on the way.
  void Intercept(const Node& node, Operation operation) {
    std::vector<const Value*> inputs = node.inputs();
    inputs.front() = &model_->InsertNew(std::move(operation), std::span(inputs).first(1), "intercepted", node);
    model_->ReplaceOperation(node, node.operation(), inputs);
  }

  void FetchWeights(const Node& position, const Value* latest) {
    std::unordered_map<const Value*, const Value*> fetched;
    for (const Node* reader : ReadersServedBefore(position)) {
      std::vector<const Value*> inputs = reader->inputs();
      if (std::ranges::none_of(inputs, FetchFor)) continue;
      for (const Value*& input : inputs) {
        if (FetchFor(input) == nullptr) continue;
        if (!fetched.contains(input)) fetched[input] = &Fetch(*input, latest, position);
        input = fetched[input];
      }
      model_->ReplaceOperation(*reader, reader->operation(), inputs);
    }
  }

  const Value& Fetch(const Value& weight, const Value* after, const Node& position) {
    const Tensor& tensor = *weight.contents();
    const Operation fetch = MeasuringOperation(FetchFor(&weight), {{"file", NumberOf(*tensor.bytes().file())},
                                                                   {"offset", tensor.bytes().offset()},
                                                                   {"stored", static_cast<int64_t>(tensor.dtype())},
                                                                   {"shape", tensor.shape()}});
    const Value& fetched = model_->InsertNew(fetch, std::span(&after, after == nullptr ? 0 : 1), "fetched", position);
    guessed_[&fetched] = tensor.dtype();
    return fetched;
  }

  int64_t NumberOf(const File& file) {
    const auto [entry, is_new] = file_numbers_.emplace(&file, std::ssize(weight_files_));
    if (is_new) weight_files_.push_back(std::make_shared<File>(file, 0, file.size(), file.label()));
    return entry->second;
  }

  const Instruments& instruments_;
  std::unique_ptr<Model> model_;
  std::vector<std::shared_ptr<const File>> weight_files_;
  std::unordered_map<const File*, int64_t> file_numbers_;
  std::unordered_map<const Node*, int64_t> rounding_blocks_;
  std::unordered_map<const Value*, DType> guessed_;  // For the values that have no facts.
};

}  // namespace

std::optional<int64_t> RoundingBlockOf(const Node& node) {
  constexpr int64_t kIntegerArithmetic = 4;
  constexpr int64_t kRuntimesOwnBlock = 32;
  if (node.op() == Op::kMsMatMulNBits && ops::Attributes(node).Int("accuracy_level") == kIntegerArithmetic)
    return ops::Attributes(node).Int("block_size");
  // ONNX Runtime and OpenVINO make such a product of a DequantizeLinear and a MatMul.
  const Node* source = node.op() == Op::kMatMul ? node.input(1)->producer() : nullptr;
  if (source != nullptr && source->op() == Op::kCast) source = source->input(0)->producer();
  if (source == nullptr || source->op() != Op::kDequantizeLinear || !source->input(0)->is_constant())
    return std::nullopt;
  const auto block = source->attribute_or<int64_t>("block_size", 0);
  return block > 0 ? block : kRuntimesOwnBlock;
}

Instrumented Instrument(const Model& model, const Instruments& instruments) {
  return Instrumenter(model, instruments).Run();
}

}  // namespace whittle::measure
