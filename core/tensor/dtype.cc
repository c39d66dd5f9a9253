#include "core/tensor/dtype.h"

#include <array>
#include <string_view>

namespace whittle {
namespace {

enum class Kind : uint8_t { kOther, kSigned, kUnsigned, kFloatingPoint };

struct Row {
  std::string_view name;
  int bits = 0;
  Kind kind = Kind::kOther;
};

// In the order of DType.
constexpr auto kRows = std::to_array<Row>({
    {"undefined", 0, Kind::kOther},
    {"float", 32, Kind::kFloatingPoint},
    {"uint8", 8, Kind::kUnsigned},
    {"int8", 8, Kind::kSigned},
    {"uint16", 16, Kind::kUnsigned},
    {"int16", 16, Kind::kSigned},
    {"int32", 32, Kind::kSigned},
    {"int64", 64, Kind::kSigned},
    {"string", 0, Kind::kOther},
    {"bool", 8, Kind::kOther},
    {"float16", 16, Kind::kFloatingPoint},
    {"double", 64, Kind::kFloatingPoint},
    {"uint32", 32, Kind::kUnsigned},
    {"uint64", 64, Kind::kUnsigned},
    {"complex64", 64, Kind::kOther},
    {"complex128", 128, Kind::kOther},
    {"bfloat16", 16, Kind::kFloatingPoint},
    {"float8e4m3fn", 8, Kind::kFloatingPoint},
    {"float8e4m3fnuz", 8, Kind::kFloatingPoint},
    {"float8e5m2", 8, Kind::kFloatingPoint},
    {"float8e5m2fnuz", 8, Kind::kFloatingPoint},
    {"uint4", 4, Kind::kUnsigned},
    {"int4", 4, Kind::kSigned},
    {"float4e2m1", 4, Kind::kFloatingPoint},
    {"float8e8m0", 8, Kind::kFloatingPoint},
    {"uint2", 2, Kind::kUnsigned},
    {"int2", 2, Kind::kSigned},
});
static_assert(kRows.size() == static_cast<size_t>(DType::kInt2) + 1);

Row RowOf(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  return index < kRows.size() ? kRows.at(index) : Row{};
}

}  // namespace

std::string NameOf(DType dtype) {
  const std::string_view name = RowOf(dtype).name;
  return name.empty() ? "type" + std::to_string(static_cast<int32_t>(dtype)) : std::string(name);
}

int BitWidth(DType dtype) { return RowOf(dtype).bits; }
bool IsInteger(DType dtype) { return IsSignedInteger(dtype) || RowOf(dtype).kind == Kind::kUnsigned; }
bool IsSignedInteger(DType dtype) { return RowOf(dtype).kind == Kind::kSigned; }
bool IsFloatingPoint(DType dtype) { return RowOf(dtype).kind == Kind::kFloatingPoint; }

}  // namespace whittle
