// The ways in which a weight can be stored and used. docs/quantization.md shows the nodes of each.
#pragma once

#include <cstdint>
#include <vector>

#include "core/api/options.h"
#include "core/quantize/weights.h"

namespace whittle::quantize {

struct Scheme {
  static constexpr int64_t kDefaultBlock = 32;

  static Scheme Of(const Options& options);
  int64_t NeededOpset() const;

  WeightType type = WeightType::kNone;
  int64_t block = kDefaultBlock;
  bool has_vendor_operators = false;
};

// Of two forms that one weight can have, the greater is the finer.
enum class Form : uint8_t {
  kBlocks4,       // A scale for each block of a row.
  kBlocks8,       // The same, with ONNX Runtime's operators only.
  kDynamic8,      // A scale for each row. Products quantize their input, and multiply integers.
  kDequantized8,  // A scale for each row, behind a DequantizeLinear, which runtimes merge with the product.
  kStored8,       // A scale for each row, behind a Cast and a Mul, which runtimes fold on loading.
  kFloat,
};

inline bool HasBlocks(Form form) { return form == Form::kBlocks4 || form == Form::kBlocks8; }

// From the coarsest to kFloat.
std::vector<Form> FormsFor(const Weight& weight, const Scheme& scheme);

int64_t BlockOf(const Weight& weight, Form form, const Scheme& scheme);
bool HasZeroPoints(const Weight& weight, Form form, const Scheme& scheme);

int BitsOf(const Weight& weight, Form form);
// With float16 scales for blocks, and without the nodes.
int64_t BytesOf(const Weight& weight, Form form, const Scheme& scheme);
// For users to read.
const char* Describe(const Weight& weight, Form form);

}  // namespace whittle::quantize
