#pragma once

#include <fmt/format.h>

#include "core/base/sha256.h"
#include "whittle/v1/service.pb.h"

namespace whittle {

// For Event.chunks_sha256. The upload's digests vouch for the bytes that a range stands for.
inline void AddToDigest(const v1::Chunk& chunk, Sha256& digest) {
  const v1::FileRange& range = chunk.reused();
  if (chunk.has_reused()) digest.Add(fmt::format("{} {} {}", range.file(), range.offset_bytes(), range.size_bytes()));
  digest.Add(chunk.data());
}

}  // namespace whittle
