#include "core/runtime/ort_interpreter.h"

#include <linux/memfd.h>
#include <sys/mman.h>

#include <ranges>

#include "core/fold/constant_folder.h"
#include "core/onnx/export.h"
#include "core/tensor/numbers.h"

namespace whittle::runtime {
namespace {

constexpr int64_t kMaxModelBytes = int64_t{512} << 20;
constexpr int kMaxLosses = 2;

constexpr Refusal kNotEvaluated = "ONNX Runtime cannot evaluate it";

Result<std::shared_ptr<File>> WriteToMemory(const EncodedModel& encoded) {
  // The server's sandbox demands the seal, which Linux knows from 6.3 on.
  int descriptor = memfd_create("whittle-fold", MFD_CLOEXEC | MFD_NOEXEC_SEAL);
  if (descriptor < 0 && errno == EINVAL) descriptor = memfd_create("whittle-fold", MFD_CLOEXEC);
  if (descriptor < 0) return FailFromErrno("create", "a model for ONNX Runtime");
  auto file = std::make_shared<File>(descriptor, 0, "a model for ONNX Runtime");
  WHITTLE_TRY(encoded.files.front().contents.WriteTo(*file));
  return file;
}

// The runtime computes bfloat16 as float.
Result<Tensor> AsDeclared(const Tensor& output_value, const Port& port) {
  if (port.declaration.type.dtype() != DType::kBfloat16 || output_value.dtype() != DType::kFloat) return output_value;
  return NarrowToBfloat16({output_value.dtype(), output_value.shape(), WHITTLE_TRY(output_value.bytes().InMemory())});
}

}  // namespace

// Each consumer of a sequence brings all that made the sequence, so the same weight can come again and again.
OrtInterpreter::OrtInterpreter(std::shared_ptr<File> scratch, int64_t model_bytes, std::stop_token stop_token)
    : scratch_(std::move(scratch)), stop_token_(std::move(stop_token)), bytes_left_(kMaxModelBytes + 4 * model_bytes) {}

Result<Interpreter::Outcome> OrtInterpreter::Run(const Model& model) {
  const Result<EncodedModel> encoded = EncodeModel(model, {.weights = Weights::kInline});
  if (!encoded || encoded->size_bytes > kMaxModelBytes) return Outcome(std::unexpect, kTooCostly);
  if (losses_ >= kMaxLosses || encoded->size_bytes > bytes_left_)
    return Outcome(std::unexpect, "earlier nodes have used up ONNX Runtime's budget");
  bytes_left_ -= encoded->size_bytes;
  if (!process_ || !process_->is_alive()) process_ = WHITTLE_TRY(Process::Start(stop_token_));

  const std::span<const Port> ports = model.graph().ports();
  const std::shared_ptr<File> file = WHITTLE_TRY(WriteToMemory(*encoded));
  const RunResult<std::vector<OutputValue>> output_values =
      WHITTLE_TRY(process_->Fold(*file, {std::from_range, std::views::transform(ports, &Port::name)}, scratch_));
  if (!output_values) return OutcomeOf(output_values.error());
  std::vector<Tensor> tensors;
  for (const auto& [port, output_value] : std::views::zip(ports, *output_values)) {
    if (output_value.size() != 1) return Outcome(std::unexpect, kNotEvaluated);
    tensors.push_back(WHITTLE_TRY(AsDeclared(output_value.front(), port)));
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
