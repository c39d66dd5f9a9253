// evaluate-forms FOLDER: hands the last node of each model in the folder to ONNX Runtime, whether or not its form is
// trusted. The answers go beside the model. For each that has some, a line gives its name, whether the form of its node
// named "subject" is trusted, and that form.

#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cstdlib>

#include "core/fold/closed_nodes.h"
#include "core/onnx/onnx_schemas.h"
#include "core/onnx/protos.h"
#include "core/ops/forms.h"
#include "core/pipeline/optimize.h"
#include "core/runtime/ort_interpreter.h"
#include "tests/support/files.h"
#include "tests/support/models.h"

namespace whittle::test {
namespace {

std::string Serialize(const std::vector<Tensor>& tensors) {
  onnx::GraphProto holder;
  for (const Tensor& tensor : tensors) {
    onnx::TensorProto& proto = *holder.add_initializer();
    WriteTensorHead(tensor, proto);
    if (tensor.dtype() != DType::kString) proto.set_raw_data(tensor.bytes().InMemory().value().view());
  }
  return holder.SerializeAsString();
}

bool GivesKnownTensors(const Node& node) {
  return std::ranges::all_of(node.outputs(), [](const Value* output) {
    return output == nullptr || (output->type().is_tensor() && output->type().is_complete());
  });
}

class Evaluator {
 public:
  void Evaluate(const fs::path& path) {
    const Result<ImportedModel> imported = ImportModel(File::OpenForReading(path, "case").value(), nullptr);
    if (!imported || !InferTypes(*imported->model, scratch_)) return;
    const std::vector<const Node*> nodes = NodesUnder(imported->model->graph(), Sealed::kSkip);
    const auto subject = std::ranges::find(nodes, "subject", [](const Node* node) { return node->operation().name; });
    if (subject == nodes.end() || !GivesKnownTensors(*nodes.back())) return;
    const auto closed = ClosedNodes::EndingIn(*nodes.back());
    if (!closed) return;
    const auto answers = Interpret(*closed->AsModel(schemas_));
    if (!answers) return;
    WriteFile(fs::path(path).replace_extension("answers"), Serialize(*answers));
    const ops::Form form = ops::FormOf(**subject, schemas_).value();
    fmt::println("{} {} {} {}", path.stem().string(), ops::IsTrusted(form), form.op_type, fmt::join(form.words, " "));
  }

 private:
  Interpreter::Outcome Interpret(const Model& model) {
    Interpreter::Outcome outcome = interpreter_->Run(model).value();
    // An interpreter gives up after a few crashes.
    if (!outcome && outcome.error().text.contains("budget")) {
      interpreter_ = std::make_unique<runtime::OrtInterpreter>(scratch_, 0);
      outcome = interpreter_->Run(model).value();
    }
    return outcome;
  }

  std::shared_ptr<File> scratch_ = File::CreateScratch(fs::temp_directory_path()).value();
  OnnxSchemas schemas_;
  std::unique_ptr<runtime::OrtInterpreter> interpreter_ = std::make_unique<runtime::OrtInterpreter>(scratch_, 0);
};

}  // namespace
}  // namespace whittle::test

int main(int count, char** arguments) try {
  if (count != 2) return EXIT_FAILURE;
  const std::filesystem::path folder = arguments[1];
  whittle::test::Evaluator evaluator;
  for (const std::string& name : whittle::test::ListFiles(folder)) evaluator.Evaluate(folder / name);
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return EXIT_FAILURE;
}
