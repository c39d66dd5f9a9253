#include "server/field_count.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

namespace whittle::server {
namespace {

using google::protobuf::FieldDescriptor;
using Wire = google::protobuf::internal::WireFormatLite;

// No message of the protocol holds itself, so this recursion is as shallow as the types are.
bool Count(google::protobuf::io::CodedInputStream& input, const google::protobuf::Descriptor& type, int64_t& room) {
  for (uint32_t tag = 0; (tag = input.ReadTag()) != 0;) {
    // A group could hide any number of fields, and the protocol has none.
    if (--room < 0 || Wire::GetTagWireType(tag) == Wire::WIRETYPE_START_GROUP) return false;
    const FieldDescriptor* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    if (field == nullptr || Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
      if (!Wire::SkipField(&input, tag)) return false;
      continue;
    }
    int length = 0;
    if (!input.ReadVarintSizeAsInt(&length)) return false;
    if (field->message_type() == nullptr) {
      room -= field->is_packable() ? length : 0;
      if (!input.Skip(length)) return false;
      continue;
    }
    const auto limit = input.PushLimit(length);
    if (!Count(input, *field->message_type(), room)) return false;
    input.PopLimit(limit);
  }
  return room >= 0 && input.ConsumedEntireMessage();
}

}  // namespace

bool HasAtMostFields(google::protobuf::io::ZeroCopyInputStream& bytes, const google::protobuf::Descriptor& type,
                     int64_t max) {
  google::protobuf::io::CodedInputStream input(&bytes);
  return Count(input, type, max);
}

}  // namespace whittle::server
