#pragma once

#include "core/base/error.h"

namespace whittle {

// Call it first in a program. A stream that was closed stays unusable, but no file can take its place and get its text.
void HoldStandardStreams();

// Fails if anything that was printed there has been lost.
Result<> FlushStandardOutput();

}  // namespace whittle
