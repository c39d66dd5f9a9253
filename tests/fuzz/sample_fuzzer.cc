// The reader of --sample. The input is tried as an archive and, since a checksum guards what is in one, as an array.
#include "core/numpy/npy.h"
#include "core/numpy/npz.h"
#include "core/tensor/numbers.h"
#include "tests/fuzz/harness.h"

namespace whittle::test {
namespace {

constexpr int64_t kMaxBytes = 1 << 20;

void RequireWhole(const Tensor& array) {
  if (array.dtype() == DType::kString) {
    Require(std::ssize(array.strings()) == array.count(), "there is a string for each element");
    return;
  }
  Require(array.bytes().size() == PackedSize(array.dtype(), array.count()), "there are bytes for each element");
  if (array.dtype() == DType::kBool && array.count() > 0)
    Require(NumberAt(array, array.count() - 1) <= 1, "a boolean is 0 or 1");
}

void Try(std::string_view bytes) {
  if (const auto array = numpy::ParseNpy(bytes)) RequireWhole(*array);
  const auto arrays = numpy::ReadNpz(*FileInMemory(bytes), kMaxBytes);
  if (!arrays) {
    RequireCleanRefusal(arrays.error());
    return;
  }
  for (const auto& [name, array] : *arrays) RequireWhole(array);
}

}  // namespace
}  // namespace whittle::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  whittle::test::Try(whittle::test::TextOf(data, size));
  return 0;
}
