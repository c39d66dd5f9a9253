// What the products of the weights are given, as seen in the runs of the original.
#pragma once

#include <span>
#include <vector>

#include "core/quantize/weights.h"

namespace whittle::quantize {

// Values of `k` channels, and the weights that they are multiplied by. No two groups share a value or a weight.
struct InputGroup {
  int64_t k = 0;
  std::vector<size_t> weights;
  std::vector<const Node*> readers;  // For each value, and each graph that it is read in, the first product.
  std::vector<Tensor> samples;       // [rows, k] floats, one for each time that a reader ran.

  bool has_real_samples = false;  // Or else the model ran on made-up inputs.

  // The rest follows from the samples, and is empty without any.
  // For each of their rows. A few huge ones, as at a language model's first token, would otherwise decide everything.
  Floats row_weights;
  Floats squares;  // Each channel's mean square, with those weights.

  // Each channel of the values is divided by its factor, and that column of the weights multiplied. Empty for none.
  Floats factors;
  // Each row of the values is divided by its largest magnitude before it is quantized.
  bool scales_rows = false;
  // The mean square of what quantizing the values adds to one element.
  double rounding_noise = 0;
};

inline bool HasSamples(const InputGroup* group) { return group != nullptr && !group->squares.empty(); }

// Of the weights that are not kept.
std::vector<InputGroup> GroupInputs(std::span<const Weight> weights);

// Keeps a bounded share of the rows that it is shown, in a scratch file.
class Sampler {
 public:
  // Each reader is expected to run about `runs` times.
  Sampler(std::span<InputGroup> groups, int64_t runs, std::shared_ptr<File> scratch);

  Result<> Take(int64_t group_number, const Tensor& rows);

 private:
  std::span<InputGroup> groups_;
  std::vector<int64_t> room_;  // In rows, by group.
  std::vector<int64_t> rows_each_time_;
  Scratch scratch_;
};

// All the samples of one group, in memory.
struct Rows {
  std::span<const float> operator[](int64_t row) const { return std::span(values).subspan(row * k, k); }

  int64_t k = 0;
  int64_t count = 0;
  Floats values;
};

Result<Rows> ReadSamples(const InputGroup& group);

// Sets the group's row weights and squares.
void Weigh(const Rows& rows, InputGroup& group);

}  // namespace whittle::quantize
