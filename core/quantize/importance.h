// How much the errors of a weight's columns count in its product: the second operand of the primitive Quantize.
#pragma once

#include "core/ops/plan_builder.h"
#include "core/quantize/inputs.h"

namespace whittle::quantize {

struct ImportanceRequest {
  bool operator==(const ImportanceRequest&) const = default;

  const InputGroup* group = nullptr;  // Without one, or without samples, all columns count alike.
  int64_t k = 0;
  int64_t block = 0;
  bool has_feedback = false;
  bool serves_lookups = false;  // Its rows are also used as they are.
};

struct Importance {
  ops::Array array;
  int64_t span = 0;
};

Importance BuildImportance(const ImportanceRequest& request, ops::PlanBuilder& builder);

}  // namespace whittle::quantize
