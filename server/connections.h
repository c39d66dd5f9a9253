#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "server/config.h"

namespace whittle::server {

// The open connections of one port, whose sockets others own. There is always room for one more: it takes the place of
// one that has no call in progress, and first of one that never had a caller's. Safe on any thread.
class Connections {
  struct Connection;

 public:
  // One call's stay on a connection.
  class Visit {
   public:
    // A known caller keeps the connection from being closed. `peer` is as in "127.0.0.1:40000".
    Visit(Connections& connections, const std::string& peer, bool is_known);
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit();

    // On the whole connection since this began, which is the most that can be this call's. gRPC does not tell how much
    // of a message it holds.
    int64_t received_bytes() const;

   private:
    Connections& connections_;
    std::shared_ptr<Connection> connection_;
    bool is_known_;
    int64_t bytes_before_ = 0;
  };

  explicit Connections(int64_t limit) : limit_(limit) {}

  void Add(const std::string& peer, int socket);
  // For when descriptors have run out.
  void CloseOne();
  // Forgets those that have ended, and closes those that one host keeps open in excess without being known.
  void Sweep();
  int64_t count() const;

 private:
  void ForgetEnded();
  void CloseLeastUseful();

  int64_t limit_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Connection>> by_peer_;
};

}  // namespace whittle::server
