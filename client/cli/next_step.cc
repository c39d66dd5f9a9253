#include "client/cli/next_step.h"

#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <algorithm>

#include "client/cli/wording.h"
#include "core/base/text.h"

namespace whittle::cli {
namespace {

// A smaller model has too little to gain.
constexpr int64_t kMinWeightBytes = 1 << 20;

std::string Shrinking(const v1::Summary& summary) {
  const int64_t bytes = TotalBytes(summary.output());
  const v1::GraphSize& size = summary.output().size();
  if (size.constant_bytes() < kMinWeightBytes || summary.has_quantization() ||
      summary.options().numerics() == v1::NUMERICS_EXACT || summary.options().dtype() == v1::DTYPE_FP32)
    return "";
  if (summary.has_conversion()) return "--quantize int8 or int4 would shrink the weights further, and measure the loss";
  if (size.float32_bytes() < bytes / 2) return "";
  return fmt::format("--dtype fp16 would give about {}, and measure the loss",
                     FormatBytes(bytes - size.float32_bytes() / 2));
}

// The newest opset that any group needs serves all the others.
std::string Fusing(const v1::Summary& summary) {
  int64_t opset = 0;
  int64_t places = 0;
  for (const v1::Explanation& group : summary.explanations()) {
    std::string_view flag = group.flag();
    if (!absl::ConsumePrefix(&flag, "--opset ")) continue;
    opset = std::max(opset, ParseInteger(flag).value_or(0));
    places += group.count();
  }
  // In a narrower type, most of them would stay.
  const bool is_float32 = 2 * summary.output().size().float32_bytes() >= summary.output().size().constant_bytes();
  if (opset == 0 || !is_float32) return "";
  return fmt::format("--opset {} could fuse up to {}, if your runtime takes it; --explain says which", opset,
                     Counted(places, "more place"));
}

std::string Verifying(const v1::Summary& summary) {
  const bool is_checked = summary.has_verification() || summary.has_accuracy();
  return is_checked ? "" : "--verify would check in ONNX Runtime that the answers are the same";
}

}  // namespace

std::string NextStep(const v1::Summary& summary) {
  if (!summary.variants().empty()) return "";
  for (const auto suggest : {Shrinking, Fusing, Verifying}) {
    if (const std::string step = suggest(summary); !step.empty()) return "Next: " + step + "\n";
  }
  return "";
}

}  // namespace whittle::cli
