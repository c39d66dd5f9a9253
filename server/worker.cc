#include "server/worker.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>
#include <malloc.h>
#include <sys/prctl.h>

#include <csignal>
#include <fstream>

#include "core/base/descriptor_passing.h"
#include "core/base/text.h"
#include "core/pipeline/catalogue.h"
#include "rpc/convert.h"
#include "server/worker_job.h"
#include "server/worker_process.h"

namespace whittle::server {
namespace {

namespace asio = boost::asio;

void Describe(Backends& backends, v1::GetCapabilitiesResponse& capabilities) {
  AddRewrites(ListRewrites(), capabilities);
  for (const kernels::OpenClDevice& device : backends.devices()) {
    v1::OpenClDevice& entry = *capabilities.add_devices();
    entry.set_name(Printable(device.name));
    entry.set_gpu(device.is_gpu);
  }
}

Reply EventReply(const v1::Event& event) {
  Reply reply;
  *reply.mutable_event() = event;
  return reply;
}

class Worker {
 public:
  // Returns or throws once the server has gone.
  void Serve(bool describes_itself) {
    Reply ready;
    ready.mutable_ready();
    if (describes_itself) Describe(backends_, *ready.mutable_ready());
    Send(ready);
    for (JobFiles::Descriptors descriptors{}; ReceiveDescriptors(kChildSocket, descriptors);) {
      // By now the job's files are closed, so they go as soon as the server is done with them.
      Send(Run(descriptors));
      // An idle worker should not sit on the memory of its largest job.
      malloc_trim(0);
    }
  }

 private:
  Reply Run(const JobFiles::Descriptors& descriptors) {
    const JobFiles files = JobFiles::Adopt(descriptors);
    EventObserver observer([&](const v1::Event& event) { Send(EventReply(event)); });
    const Assignment assignment = Receive();
    backends_.SetSeat(assignment.seat());
    const Result<Summary> summary = RunAssignment(assignment, files, backends_, observer);
    Reply reply = summary ? Reply() : FailureReply(summary.error());
    if (summary) *reply.mutable_event()->mutable_summary() = ToProto(*summary);
    reply.set_retires(backends_.has_device_failed());
    return reply;
  }

  void Send(const Reply& reply) { asio::write(socket_, asio::buffer(Frame(reply))); }

  Assignment Receive() {
    FrameLength length = 0;
    asio::read(socket_, asio::buffer(&length, sizeof(length)));
    std::string bytes(length, '\0');
    asio::read(socket_, asio::buffer(bytes));
    Assignment assignment;
    WHITTLE_CHECK(assignment.ParseFromString(bytes));
    return assignment;
  }

  asio::io_context context_;
  asio::posix::stream_descriptor socket_{context_, kChildSocket};
  Backends backends_;
};

}  // namespace

int RunWorker(bool describes_itself) {
  prctl(PR_SET_NAME, "whittle-worker");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // If the machine runs out of memory all the same, the kernel should take a worker and not the server.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  ShieldProcess();
  // A process that a driver starts must not hold the socket open after we have died.
  fcntl(kChildSocket, F_SETFD, FD_CLOEXEC);
  try {
    Worker().Serve(describes_itself);
    return 0;
  } catch (const boost::system::system_error&) {
    return 1;
  }
}

}  // namespace whittle::server
