#pragma once

#include <onnx/onnx_pb.h>

#include "core/api/options.h"

namespace whittle::test {

struct Request {
  onnx::ModelProto model;
  Options options;
};

// One of the cases of tests/rules with a few seeded changes. So each rule's pattern, and graphs that just miss it,
// are known here as soon as the rule has its cases. Many of the results do not run.
Request NearMiss(unsigned seed);

}  // namespace whittle::test
