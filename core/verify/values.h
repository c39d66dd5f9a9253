// Values for a model's inputs, chosen by what the model does with each.
#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <string_view>

#include "core/ir/graph.h"
#include "core/verify/hints.h"

namespace whittle::verify {

bool CanMakeValues(const Value& input);

// Masks, lengths and positions are all just numbers to the graph. Only their names tell them apart.
bool IsCalled(const Value& input, std::string_view word);

// The length of the sequences in inputs of these shapes.
int64_t SequenceLength(std::span<const Ints> shapes);

struct ValueStyle {
  // Of floats. Small ones show a wrong epsilon, and large ones a wrong clamp.
  double std_dev = 1;
  // Floats in (0, 1) and no integer past 1, for models that fail or give NaN on others.
  bool is_tame = false;
  // The length of the sequences that an input of lengths would describe.
  int64_t sequence_length = 1;
  // Noise looks alike everywhere to a detector. These are dark marks in rows on a light ground, as print is.
  bool draws_marks = false;
  // Floats have a magnitude of any order, as features that were never scaled do.
  bool is_unscaled = false;
  // Indices into a table are often at its two ends, where a vocabulary has the tokens that make activations largest.
  bool has_special_tokens = false;
  // No sequence is padded, and positions count up.
  bool is_orderly = false;
  // Where there are any, values are taken from near these.
  const Hints* hints = nullptr;
};

// The graph's facts must have been inferred.
Tensor MakeValues(const Value& input, const Ints& shape, const ValueStyle& style, std::mt19937& random);

}  // namespace whittle::verify
