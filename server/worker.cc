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
#include "core/base/environment.h"
#include "core/base/text.h"
#include "core/pipeline/catalogue.h"
#include "rpc/convert.h"
#include "server/sandbox/sandbox.h"
#include "server/worker_job.h"
#include "server/worker_process.h"

namespace whittle::server {
namespace {

namespace asio = boost::asio;

void AddDevice(const kernels::OpenClDevice& device, v1::GetCapabilitiesResponse& capabilities) {
  v1::OpenClDevice& entry = *capabilities.add_devices();
  entry.set_name(Printable(device.name));
  entry.set_gpu(device.is_gpu);
}

void Describe(Backends& backends, v1::GetCapabilitiesResponse& capabilities) {
  AddRewrites(ListRewrites(), capabilities);
  for (const kernels::OpenClDevice& device : backends.devices()) AddDevice(device, capabilities);
}

// Those of the best kind, which are the ones that jobs get.
void ProbeDevices(const std::vector<kernels::OpenClDevice>& devices, v1::GetCapabilitiesResponse& capabilities) {
  for (int seat = 0; seat < std::ssize(devices) && devices[seat].is_gpu == devices.front().is_gpu; ++seat) {
    Backends own;
    own.SetSeat(seat);
    if (own.TryOpenCl()) AddDevice(devices[seat], capabilities);
  }
}

// If memory runs out all the same, the kernel should take a worker and not the server. Where it takes the whole
// container in any case, this would only make that the node's first victim.
void VolunteerForOomKill() {
  int kills_group = 0;
  std::ifstream("/sys/fs/cgroup/memory.oom.group") >> kills_group;
  if (kills_group == 0) std::ofstream("/proc/self/oom_score_adj") << 1000;
}

Reply EventReply(const v1::Event& event) {
  Reply reply;
  *reply.mutable_event() = event;
  return reply;
}

class Worker {
 public:
  // Returns or throws once the server has gone.
  void Serve(std::string_view role, const v1::Sandbox& sandbox) {
    Reply ready;
    *ready.mutable_ready()->mutable_sandbox() = sandbox;
    if (role == kDescribingRole) Describe(backends_, *ready.mutable_ready());
    if (role == kProbingRole) ProbeDevices(backends_.devices(), *ready.mutable_ready());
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
    if (assignment.expects_gpu()) backends_.ExpectGpu();
    Result<Reply> ran = RunAssignment(assignment, files, backends_, observer);
    Reply reply = ran ? std::move(*ran) : FailureReply(ran.error());
    // A driver may not find a device that comes back.
    const bool missed_gpu = assignment.expects_gpu() && !ran && ran.error().reason == Reason::kDeviceUnavailable;
    reply.set_retires(backends_.has_device_failed() || missed_gpu);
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

int RunWorker(std::string_view role, bool is_confined) {
  prctl(PR_SET_NAME, "whittle-worker");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  VolunteerForOomKill();
  ShieldProcess();
  // A process that a driver starts must not hold the socket open after we have died.
  fcntl(kChildSocket, F_SETFD, FD_CLOEXEC);
  const v1::Sandbox sandbox = is_confined ? EnterSandbox(EnvironmentVariable("TMPDIR")) : v1::Sandbox();
  try {
    Worker().Serve(role, sandbox);
    return 0;
  } catch (const boost::system::system_error&) {
    return 1;
  }
}

}  // namespace whittle::server
