#include "server/worker_link.h"

#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>

#include <cstring>

#include "core/base/descriptor_passing.h"

namespace whittle::server {
namespace asio = boost::asio;
using boost::system::error_code;

WorkerLink::WorkerLink(asio::io_context& context, int socket)
    : socket_(context, asio::local::stream_protocol(), socket) {}

void WorkerLink::Listen(std::function<void(Reply)> on_reply, std::function<void()> on_broken) {
  on_reply_ = std::move(on_reply);
  on_broken_ = std::move(on_broken);
  ReadMore();
}

void WorkerLink::Send(const Assignment& assignment, const JobFiles& files) {
  // An idle worker has read all that came before, so there is room for this.
  if (!SendDescriptors(socket_.native_handle(), files.descriptors())) {
    error_code ignored;
    std::ignore = socket_.shutdown(asio::socket_base::shutdown_both, ignored);
    return;
  }
  auto frame = std::make_shared<std::string>(Frame(assignment));
  asio::async_write(socket_, asio::buffer(*frame),
                    [self = shared_from_this(), frame](error_code /*error*/, size_t /*bytes*/) {});
}

void WorkerLink::Close() {
  error_code ignored;
  std::ignore = socket_.close(ignored);
}

void WorkerLink::ReadMore() {
  asio::async_read(socket_, asio::dynamic_buffer(incoming_), asio::transfer_at_least(1),
                   [this, self = shared_from_this()](error_code error, size_t /*bytes*/) {
                     const bool is_sound = !error && DeliverFrames();
                     if (!socket_.is_open()) return;
                     is_sound ? ReadMore() : on_broken_();
                   });
}

bool WorkerLink::DeliverFrames() {
  std::string_view rest = incoming_;
  for (FrameLength length = 0; socket_.is_open() && rest.size() >= sizeof(length);
       rest.remove_prefix(sizeof(length) + length)) {
    std::memcpy(&length, rest.data(), sizeof(length));
    if (length > kMaxFrameLength) return false;
    if (rest.size() - sizeof(length) < length) break;
    Reply reply;
    if (!reply.ParseFromString(rest.substr(sizeof(length), length))) return false;
    on_reply_(std::move(reply));
  }
  incoming_.erase(0, incoming_.size() - rest.size());
  return true;
}

}  // namespace whittle::server
