#pragma once

#include "core/job/job.h"
#include "server/spool.h"
#include "server/worker_protocol.h"

namespace whittle::server {

// Runs a job on the files of the spool, within the server's limits on a graph.
// Gives the reply with the summary.
Result<Reply> RunAssignment(const Assignment& assignment, const JobFiles& files, Backends& backends,
                            Observer& observer);

}  // namespace whittle::server
