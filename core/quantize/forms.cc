#include "core/quantize/forms.h"

#include <algorithm>
#include <ranges>

#include "core/ops/views.h"

namespace whittle::quantize {
namespace {

using Role = Site::Role;

int64_t BlocksOf(const Weight& weight, Form form, const Scheme& scheme) {
  const int64_t block = BlockOf(weight, form, scheme);
  return (weight.matrix.k + block - 1) / block;
}

// ONNX Runtime runs these in 0.7 of the time on integers. Convolutions of images have a faster layout for floats, which
// holds from one layer to the next, and narrow or grouped ones gain little or lose.
bool IsWideConv1d(const Site& site) {
  constexpr int64_t kMinChannels = 128;
  const Ints shape = site.operand().type().static_shape().value_or(Ints());
  return site.node->op() == Op::kConv && site.slot == 1 && ops::Conv(*site.node).group() == 1 && shape.size() == 3 &&
         std::min(shape[0], shape[1]) >= kMinChannels;
}

std::vector<Form> Candidates(const Weight& weight, const Scheme& scheme) {
  const bool has_product = weight.Has(Role::kProduct);
  if (scheme.type == WeightType::kInt8) {
    // A longer sum could pass 32 bits.
    constexpr int64_t kMaxIntegerTerms = int64_t{1} << 15;
    if ((has_product || std::ranges::all_of(weight.sites, IsWideConv1d)) && weight.matrix.k <= kMaxIntegerTerms)
      return {Form::kDynamic8, Form::kStored8};
    return {Form::kStored8};
  }
  if (weight.Has(Role::kOther)) return {Form::kStored8};
  if (scheme.has_vendor_operators) return {Form::kBlocks4, Form::kBlocks8};
  // No standard operator picks rows of a tensor of int4, and one copy in 8 bits is smaller than two in 4.
  if (has_product && weight.Has(Role::kLookup)) return {Form::kDequantized8};
  return {Form::kBlocks4, has_product ? Form::kDequantized8 : Form::kStored8};
}

}  // namespace

Scheme Scheme::Of(const Options& options) {
  return {.type = options.quantize,
          .block = options.block_size.value_or(kDefaultBlock),
          .has_vendor_operators = options.target == Target::kOnnxRuntime};
}

int64_t Scheme::NeededOpset() const {
  constexpr int64_t kDynamicQuantization = 11;
  constexpr int64_t kBlockedDequantization = 21;
  return type == WeightType::kInt4 && !has_vendor_operators ? kBlockedDequantization : kDynamicQuantization;
}

// Padding and scales make a form useless for short rows.
std::vector<Form> FormsFor(const Weight& weight, const Scheme& scheme) {
  std::vector<Form> forms = {Form::kFloat};
  const std::vector<Form> candidates =
      weight.is_kept() || weight.is_unreached ? std::vector<Form>() : Candidates(weight, scheme);
  for (const Form form : std::views::reverse(candidates)) {
    const int64_t bytes = BytesOf(weight, form, scheme);
    if (bytes <= BytesOf(weight, forms.front(), scheme) && bytes < BytesOf(weight, Form::kFloat, scheme))
      forms.insert(forms.begin(), form);
  }
  return forms;
}

// With 8 bits, longer blocks lose little, and ONNX Runtime runs them faster.
int64_t BlockOf(const Weight& weight, Form form, const Scheme& scheme) {
  constexpr int64_t kLongBlock = 128;
  int64_t block = form == Form::kBlocks8 ? std::max(kLongBlock, scheme.block) : scheme.block;
  while (block > scheme.block && weight.matrix.k % block != 0) block /= 2;
  // Padding can take more than longer blocks save in scales.
  const auto row_bytes = [&](int64_t size) {
    return (weight.matrix.k + size - 1) / size * (size * BitsOf(weight, form) / 8 + 2);
  };
  int64_t best = block;
  for (; block >= Scheme::kDefaultBlock; block /= 2) best = row_bytes(block) < row_bytes(best) ? block : best;
  return best;
}

// TensorRT takes none. ONNX Runtime 1.23 to 1.26 misread those of a table with an odd number of blocks.
bool HasZeroPoints(const Weight& weight, Form form, const Scheme& scheme) {
  return form == Form::kBlocks4 && scheme.has_vendor_operators &&
         (!weight.Has(Role::kLookup) || BlocksOf(weight, form, scheme) % 2 == 0);
}

int BitsOf(const Weight& weight, Form form) {
  if (form == Form::kFloat) return BitWidth(weight.matrix.tensor.dtype());
  return form == Form::kBlocks4 ? 4 : 8;
}

int64_t BytesOf(const Weight& weight, Form form, const Scheme& scheme) {
  const Matrix& matrix = weight.matrix;
  if (form == Form::kFloat) return weight.copies * matrix.tensor.byte_size();
  if (!HasBlocks(form)) return matrix.rows * (matrix.k + 4);
  const int64_t blocks = BlocksOf(weight, form, scheme);
  const int64_t zero_points = HasZeroPoints(weight, form, scheme) ? (blocks + 1) / 2 : 0;
  return matrix.rows * (blocks * (BlockOf(weight, form, scheme) * BitsOf(weight, form) / 8 + 2) + zero_points);
}

const char* Describe(const Weight& weight, Form form) {
  if (form == Form::kFloat) return "as it was";
  if (HasBlocks(form)) return "in blocks";
  if (form == Form::kDynamic8) return "by channel, with integer products";
  return weight.Has(Role::kLookup) && !weight.Has(Role::kProduct) ? "by row" : "by channel, computed in floats";
}

}  // namespace whittle::quantize
