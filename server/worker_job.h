#pragma once

#include "core/job/job.h"
#include "server/spool.h"
#include "server/worker_protocol.h"

namespace whittle::server {

// Runs a job on the files of the spool, within the server's limits on a graph.
Result<Summary> RunAssignment(const Assignment& assignment, const JobFiles& files, Backends& backends,
                              Observer& observer);

}  // namespace whittle::server
