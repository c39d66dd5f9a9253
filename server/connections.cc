#include "server/connections.h"

#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <limits>
#include <optional>
#include <ranges>
#include <tuple>
#include <vector>

#include "core/base/file.h"

namespace whittle::server {
namespace {

constexpr size_t kMaxStrangersOfHost = 64;
// A caller's new connection is a stranger's until its first call.
constexpr std::chrono::seconds kTimeToBeKnown{2};

ino_t InodeOf(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

}  // namespace

// Its owner may close the socket at any time, and the number may then be another's.
struct Connections::Connection {
  bool is_open() const { return InodeOf(socket) == inode; }

  // The owner then reads an end, and closes it.
  void ShutDown() const {
    const File copy(fcntl(socket, F_DUPFD_CLOEXEC, 0), 0, "socket");
    // With no descriptor to spare, nothing else can be opened in its place either.
    const int held = copy.descriptor() < 0 ? socket : copy.descriptor();
    if (InodeOf(held) == inode) shutdown(held, SHUT_RDWR);
  }

  std::optional<int64_t> ReceivedBytes() const {
    tcp_info info{};
    socklen_t size = sizeof(info);
    if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 || !is_open()) return std::nullopt;
    return info.tcpi_bytes_received;
  }

  bool HasUnsentBytes() const {
    int bytes = 0;
    return is_known && ioctl(socket, TIOCOUTQ, &bytes) == 0 && bytes > 0 && is_open();
  }

  bool is_stranger() const { return !is_known && calls == 0; }
  bool is_new() const { return Clock::now() - last_used < kTimeToBeKnown; }

  std::string host;
  int socket;
  ino_t inode;
  Clock::time_point last_used = Clock::now();
  int calls = 0;
  std::atomic<int> jobs = 0;
  std::atomic<int> meters = 0;
  bool is_known = false;
};

Connections::Visit::Visit(Connections& connections, const std::string& peer, Call call)
    : connections_(connections), call_(call) {
  const std::scoped_lock lock(connections_.mutex_);
  const auto found = connections_.by_peer_.find(peer);
  if (found == connections_.by_peer_.end()) return;
  connection_ = found->second;
  ++connection_->calls;
  connection_->jobs += call == Call::kJob ? 1 : 0;
  connection_->is_known |= call != Call::kAnonymous;
  bytes_before_ = connection_->ReceivedBytes().value_or(0);
}

Connections::Visit::~Visit() {
  if (!connection_) return;
  const std::scoped_lock lock(connections_.mutex_);
  --connection_->calls;
  connection_->jobs -= call_ == Call::kJob ? 1 : 0;
  connection_->last_used = Clock::now();
}

int64_t Connections::Visit::received_bytes() const {
  const std::optional<int64_t> bytes = connection_ ? connection_->ReceivedBytes() : std::nullopt;
  return bytes ? *bytes - bytes_before_ : std::numeric_limits<int64_t>::max();
}

bool Connections::Visit::is_beside_job() const { return connection_ && connection_->jobs > 0; }

Connections::Meter::Meter(const Visit& visit) : visit_(visit) {
  if (visit_.connection_) ++visit_.connection_->meters;
}

Connections::Meter::~Meter() {
  if (visit_.connection_) --visit_.connection_->meters;
}

int64_t Connections::Meter::Read() {
  const int64_t bytes = visit_.received_bytes();
  if (bytes == std::numeric_limits<int64_t>::max()) return bytes;
  return own_bytes_ += (bytes - std::exchange(seen_bytes_, bytes)) / visit_.connection_->meters;
}

void Connections::Add(const std::string& peer, int socket) {
  const std::scoped_lock lock(mutex_);
  if (std::ssize(by_peer_) >= limit_) ForgetEnded();
  if (std::ssize(by_peer_) >= limit_) CloseLeastUseful();
  by_peer_[peer] = std::make_shared<Connection>(peer.substr(0, peer.rfind(':')), socket, InodeOf(socket));
}

void Connections::CloseOne() {
  const std::scoped_lock lock(mutex_);
  ForgetEnded();
  CloseLeastUseful();
}

void Connections::ForgetEnded() {
  std::erase_if(by_peer_, [](const auto& entry) { return !entry.second->is_open(); });
}

void Connections::CloseLeastUseful() {
  std::map<std::string, int> strangers_of;
  for (const auto& connection : std::views::values(by_peer_))
    strangers_of[connection->host] += connection->is_stranger() ? 1 : 0;
  const auto worth = [&](const auto& entry) {
    const Connection& connection = *entry.second;
    // One that is still in its handshake may be about to make a call, unless its host opens them by the dozen.
    const bool is_promising = connection.is_stranger() && connection.is_new() &&
                              std::cmp_less_equal(strangers_of[connection.host], kMaxStrangersOfHost);
    const bool is_working = connection.jobs > 0 || (connection.is_new() && connection.HasUnsentBytes());
    return std::tuple(is_working, is_promising, !connection.is_stranger(), connection.calls > 0,
                      -strangers_of[connection.host], connection.last_used);
  };
  const auto least = std::ranges::min_element(by_peer_, {}, worth);
  if (least == by_peer_.end() || least->second->jobs > 0) return;
  least->second->ShutDown();
  by_peer_.erase(least);
}

void Connections::Sweep() {
  const std::scoped_lock lock(mutex_);
  ForgetEnded();
  std::map<std::string, std::vector<const Connection*>> strangers;
  for (const auto& connection : std::views::values(by_peer_)) {
    if (connection->is_stranger()) strangers[connection->host].push_back(connection.get());
  }
  for (std::vector<const Connection*>& of_host : std::views::values(strangers)) {
    std::ranges::sort(of_host, std::greater(), &Connection::last_used);
    for (const Connection* connection : of_host | std::views::drop(kMaxStrangersOfHost)) {
      if (!connection->is_new()) connection->ShutDown();
    }
  }
}

bool Connections::HasUnsentBytes() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(std::views::values(by_peer_), &Connection::HasUnsentBytes);
}

int64_t Connections::count() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(by_peer_);
}

}  // namespace whittle::server
