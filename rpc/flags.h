// The command-line spellings of the protocol's enums, which both programs take: DEVICE_OPENCL is "opencl".
#pragma once

#include <absl/strings/ascii.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/generated_enum_reflection.h>

#include <algorithm>
#include <string>
#include <vector>

namespace whittle {

// In the order of the enum, without its unspecified value.
template <class Enum>
std::vector<std::string> FlagValues() {
  const google::protobuf::EnumDescriptor& descriptor = *google::protobuf::GetEnumDescriptor<Enum>();
  std::vector<std::string> values;
  for (int i = 1; i < descriptor.value_count(); ++i) {
    values.push_back(absl::AsciiStrToLower(descriptor.value(i)->name().substr(descriptor.name().size() + 1)));
  }
  return values;
}

// Any other word gives the unspecified value.
template <class Enum>
Enum FromFlagValue(const std::string& word) {
  const std::vector<std::string> values = FlagValues<Enum>();
  const auto found = std::ranges::find(values, word);
  return static_cast<Enum>(found == values.end() ? 0 : found - values.begin() + 1);
}

template <class Enum>
std::string ToFlagValue(Enum value) {
  const std::vector<std::string> values = FlagValues<Enum>();
  return value >= 1 && value <= std::ssize(values) ? values[value - 1] : "unknown";
}

}  // namespace whittle
