#pragma once

#include <memory>

#include "core/fold/interpreter.h"
#include "core/runtime/process.h"

namespace whittle::runtime {

// Folds constants in ONNX Runtime, which starts on first use. Whether a node folds depends on sizes and counts alone:
// what depends on the machine, such as running out of time or memory, fails the job.
class OrtInterpreter final : public Interpreter {
 public:
  // `model_bytes` is the size of the job's model, which the budget follows.
  OrtInterpreter(std::shared_ptr<File> scratch, int64_t model_bytes, std::stop_token stop_token = {});

  Result<Outcome> Run(const Model& model) override;

 private:
  Result<Outcome> OutcomeOf(const OrtError& error);

  Scratch scratch_;
  std::stop_token stop_token_;
  std::unique_ptr<Process> process_;
  int losses_ = 0;      // Processes that died on a model.
  int64_t bytes_left_;  // Of the models that it may still be given.
};

}  // namespace whittle::runtime
