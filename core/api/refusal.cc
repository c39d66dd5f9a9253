#include "core/api/refusal.h"

#include <fmt/format.h>

namespace whittle {

namespace {

struct RemedyDef {
  std::string_view flag;
  bool is_advice = false;
};

RemedyDef DefOf(Remedy remedy) {
  switch (remedy) {
    case Remedy::kDim:
      return {.flag = "--dim", .is_advice = true};
    case Remedy::kDimRange:
      return {.flag = "--dim with a range", .is_advice = true};
    case Remedy::kDimRanges:
      return {.flag = "--dim with a range for each", .is_advice = true};
    case Remedy::kFreezeInitializers:
      return {.flag = "--freeze-initializers", .is_advice = true};
    case Remedy::kOpset:
      return {.flag = "--opset", .is_advice = true};
    case Remedy::kKeep:
      return {.flag = "--keep"};
    case Remedy::kKeepTraining:
      return {.flag = "--keep-training"};
    case Remedy::kMaxGrowth:
      return {.flag = "--max-growth"};
    case Remedy::kNumerics:
      return {.flag = "--numerics"};
    case Remedy::kTarget:
      return {.flag = "--target"};
    case Remedy::kNone:
      break;
  }
  return {};
}

}  // namespace

std::string_view FlagOf(Remedy remedy) { return DefOf(remedy).flag; }

std::string FlagOf(const Refusal& refusal) {
  const std::string_view flag = FlagOf(refusal.remedy);
  return refusal.opset == 0 ? std::string(flag) : fmt::format("{} {}", flag, refusal.opset);
}

std::string ToString(const Refusal& refusal) {
  return DefOf(refusal.remedy).is_advice ? fmt::format("{}; try {}", refusal.text, FlagOf(refusal))
                                         : std::string(refusal.text);
}

}  // namespace whittle
