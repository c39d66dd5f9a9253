#include "core/runtime/ort_interpreter.h"

#include <sys/mman.h>

#include <ranges>

#include "core/eval/folder.h"
#include "core/onnx/export.h"
#include "core/tensor/numbers.h"

namespace whittle::runtime {
namespace {

constexpr int64_t kMaxModelBytes = int64_t{512} << 20;
constexpr int kMaxLosses = 2;

constexpr std::string_view kNotEvaluated = "ONNX Runtime cannot evaluate it";

Result<std::shared_ptr<File>> WriteToMemory(const EncodedModel& encoded) {
  const int descriptor = memfd_create("whittle-fold", MFD_CLOEXEC);
  if (descriptor < 0) return FailFromErrno("create", "a model for ONNX Runtime");
  auto file = std::make_shared<File>(descriptor, 0, "a model for ONNX Runtime");
  WHITTLE_TRY(encoded.files.front().contents.WriteTo(*file));
  return file;
}

// The runtime computes bfloat16 as float.
Result<Tensor> AsDeclared(const Tensor& answer, const Port& port) {
  if (port.declaration.type.dtype() != DType::kBfloat16 || answer.dtype() != DType::kFloat) return answer;
  return NarrowToBfloat16({answer.dtype(), answer.shape(), WHITTLE_TRY(answer.bytes().InMemory())});
}

}  // namespace

// Each reader of a sequence brings all that made the sequence, so the same weight can come again and again.
OrtInterpreter::OrtInterpreter(std::shared_ptr<File> scratch, int64_t model_bytes)
    : scratch_(std::move(scratch)), bytes_left_(kMaxModelBytes + 4 * model_bytes) {}

Result<Interpreter::Outcome> OrtInterpreter::Run(const Model& model) {
  const Result<EncodedModel> encoded = EncodeModel(model, {.weights = Weights::kInline});
  if (!encoded || encoded->size_bytes > kMaxModelBytes) return Outcome(std::unexpect, kTooCostly);
  if (losses_ >= kMaxLosses || encoded->size_bytes > bytes_left_)
    return Outcome(std::unexpect, "earlier nodes have used up ONNX Runtime's budget");
  bytes_left_ -= encoded->size_bytes;
  if (!process_ || !process_->is_alive()) process_ = WHITTLE_TRY(Process::Start());

  const std::span<const Port> ports = model.graph().ports();
  const std::shared_ptr<File> file = WHITTLE_TRY(WriteToMemory(*encoded));
  const RunResult<std::vector<Answer>> answers =
      WHITTLE_TRY(process_->Fold(*file, {std::from_range, std::views::transform(ports, &Port::name)}, scratch_));
  if (!answers) return OutcomeOf(answers.error());
  std::vector<Tensor> tensors;
  for (const auto& [port, answer] : std::views::zip(ports, *answers)) {
    if (answer.size() != 1) return Outcome(std::unexpect, kNotEvaluated);
    tensors.push_back(WHITTLE_TRY(AsDeclared(answer.front(), port)));
  }
  return tensors;
}

Result<Interpreter::Outcome> OrtInterpreter::OutcomeOf(const OrtError& error) {
  if (error.blames_machine()) {
    return Fail(error.job_reason(), "ONNX Runtime could not finish evaluating a constant, since " + error.message +
                                        "; try again, or use --skip interpret");
  }
  if (process_->is_alive()) return Outcome(std::unexpect, kNotEvaluated);
  ++losses_;
  return Outcome(std::unexpect, error.kind == OrtError::Kind::kOverBudget ? kTooCostly : "ONNX Runtime crashes on it");
}

}  // namespace whittle::runtime
