#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "server/config.h"

namespace whittle::server {

// The open connections of one port, whose sockets others own. There is always room for one more: it takes the place of
// one that has no job in progress, and first of one that is not in use and never had a caller's call. Safe on any
// thread.
class Connections {
  struct Connection;

 public:
  class Meter;

  enum class Call : uint8_t {
    kAnonymous,
    kOfCaller,
    kJob,  // Its connection is never closed.
  };

  // One call's stay on a connection.
  class Visit {
   public:
    // `peer` is as in "127.0.0.1:40000".
    Visit(Connections& connections, const std::string& peer, Call call);
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit();

    // On the whole connection since this began, which is the most that can be this call's. gRPC does not tell how much
    // of a message it holds.
    int64_t received_bytes() const;
    bool is_beside_job() const;

   private:
    friend class Meter;

    Connections& connections_;
    std::shared_ptr<Connection> connection_;
    Call call_;
    int64_t bytes_before_ = 0;
  };

  // Estimates how much of a message has come. The calls that wait for one share what their connection brings.
  class Meter {
   public:
    explicit Meter(const Visit& visit);
    Meter(const Meter&) = delete;
    Meter& operator=(const Meter&) = delete;
    ~Meter();

    int64_t Read();

   private:
    const Visit& visit_;
    int64_t seen_bytes_ = 0;
    int64_t own_bytes_ = 0;
  };

  explicit Connections(int64_t limit) : limit_(limit) {}

  void Add(const std::string& peer, int socket);
  // For when descriptors have run out.
  void CloseOne();
  // Forgets those that have ended, and closes those that one host keeps open in excess without being known.
  void Sweep();
  int64_t count() const;
  // Whether a caller has yet to get the end of a reply, which gRPC counts as sent once the kernel has it.
  bool HasUnsentBytes() const;

 private:
  void ForgetEnded();
  void CloseLeastUseful();

  int64_t limit_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Connection>> by_peer_;
};

}  // namespace whittle::server
