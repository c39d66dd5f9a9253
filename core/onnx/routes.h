// The fields of ONNX's messages through which tensors are reached, for code that walks the wire format.
#pragma once

#include <google/protobuf/message_lite.h>

#include <cstdint>

namespace whittle {

enum class MessageKind : uint8_t { kModel, kTraining, kFunction, kGraph, kNode, kAttribute, kSparse, kTensor };

struct Route {
  MessageKind parent;
  int field;
  MessageKind child;
  // Gives the child, which it adds to a repeated field.
  google::protobuf::MessageLite* (*open)(google::protobuf::MessageLite& parent);
};

// Protobuf's own limit.
inline constexpr int kMaxMessageDepth = 100;

// Null if the field leads to no tensor.
const Route* FindRoute(MessageKind parent, int field);

}  // namespace whittle
