#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/zero_copy_stream.h>

#include <cstdint>

namespace whittle::server {

// Whether a serialized message is well formed, and has at most so many fields at all depths. A field of two bytes can
// take fifty once it is parsed, so the size of a message alone does not bound its memory.
bool HasAtMostFields(google::protobuf::io::ZeroCopyInputStream& bytes, const google::protobuf::Descriptor& type,
                     int64_t max);

}  // namespace whittle::server
