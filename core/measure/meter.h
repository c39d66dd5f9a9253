// Runs an original once, for the ranges of its values and for its outputs, and then holds lossy models against those.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "core/api/report.h"
#include "core/measure/instrument.h"
#include "core/measure/made_up_inputs.h"
#include "core/onnx/export.h"
#include "core/runtime/session.h"
#include "core/verify/trials.h"

namespace whittle::measure {

class Meter {
 public:
  struct Surroundings {
    // Writes a model where ONNX Runtime can read it.
    std::function<Result<runtime::ModelFiles>(const EncodedModel&)> store;
    std::shared_ptr<File> scratch;  // For the original's outputs.
    Observer& observer;
    std::stop_token stop_token;
  };

  struct Inputs {
    // If there are none, inputs are made up for `interface`, around the arrays of `sample`.
    std::vector<runtime::Feeds> batches;
    runtime::Feeds sample;
    Model& interface;
    const char* flag;  // That gives real inputs, for a remedy.
    // The original runs on these too, and no candidate does. If there are any, the taps are open for these alone.
    std::vector<runtime::Feeds> tuning_batches;
    Taps taps;
    runtime::TakeRows take_rows;
  };

  explicit Meter(Surroundings surroundings) : surroundings_(std::move(surroundings)), scratch_(surroundings_.scratch) {}

  // The models' facts must have been inferred, here and below.
  Result<std::optional<verify::Obstacle>> RunOriginal(const Model& original, const Inputs& inputs);
  // By the ids of the original's values.
  const std::vector<Magnitudes>& ranges() const { return ranges_; }

  // Runs a model with every value rounded. Its verdict says whether it is within `max_error`, and has no remedy yet.
  Result<Accuracy> Measure(const Model& candidate, double max_error);

  int runs() const { return runs_; }

 private:
  Result<runtime::RunResult<runtime::Session>> Load(const Model& model, Instruments instruments,
                                                    runtime::TakeRows take_rows = nullptr);
  Result<runtime::RunResult<std::vector<runtime::OutputValue>>> Run(runtime::Session& session, const Model& model,
                                                                    const runtime::Feeds& feeds,
                                                                    Scratch* scratch) const;
  // Keeps the inputs as a trial if the original gives outputs on them that can be compared.
  Result<std::optional<runtime::Feeds>> Offer(runtime::Session& session, const Model& original, runtime::Feeds feeds,
                                              InputsFor use);
  std::string FindGap(const Model& original) const;
  Result<> RepeatTrials(const Model& original);

  Surroundings surroundings_;
  Scratch scratch_;
  std::vector<std::string> outputs_;
  std::vector<verify::Trial> trials_;
  std::vector<Magnitudes> ranges_;
  std::set<std::string> fed_;        // The inputs that the user has given arrays for.
  std::set<size_t> judged_outputs_;  // Those that have held a number in some trial.
  std::string first_failure_;        // Of a run of the original.
  bool has_batches_ = false;
  // Where the original rounds so too, any change flips some of those roundings, which is no loss of the candidate's.
  bool rounds_blocks_ = false;
  size_t offers_ = 0;
  int runs_ = 0;
};

// The largest of the outputs' errors. Infinite for a model that did not run.
double WorstError(const Accuracy& accuracy);

}  // namespace whittle::measure
