// The passes that lower for one runtime, each in a folder of its own.
#pragma once

#include "core/rewrite/pass.h"

namespace whittle {

Pass OnnxRuntimeTransformersPass();
Pass OnnxRuntimePass();
Pass ShaderPass();

}  // namespace whittle
