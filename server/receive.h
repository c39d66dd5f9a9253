// The first half of a call: from its admission until its files are on disk.
#pragma once

#include <memory>
#include <vector>

#include "server/call.h"
#include "server/spool.h"

namespace whittle::server {

// A request that has arrived whole, and lies in the spool.
struct Received {
  v1::UploadStart request;  // With the digests of its files, and the server's own choices among its options.
  std::shared_ptr<JobSpace> space;
};

Result<Received> ReceiveInline(const Facilities& facilities, const Caller& caller);
Result<Received> ReceiveStream(const Facilities& facilities, const Caller& caller);

}  // namespace whittle::server
