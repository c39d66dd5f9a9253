#include "client/cli/event_socket.h"

#include <google/protobuf/json/json.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/cli/commands.h"

namespace whittle::cli {

void EventSocket::Send(const v1::Event& event) {
  if (descriptor_ < 0) return;
  std::string line;
  WHITTLE_CHECK(google::protobuf::json::MessageToJsonString(event, &line).ok());
  line += '\n';
  const std::scoped_lock lock(mutex_);
  ssize_t sent = 0;
  for (std::string_view rest = line; !rest.empty() && sent >= 0; rest.remove_prefix(std::max<ssize_t>(sent, 0)))
    sent = TEMP_FAILURE_RETRY(send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL));
  char answer = 0;
  if (sent < 0 || TEMP_FAILURE_RETRY(read(descriptor_, &answer, 1)) != 1)
    Abandon({.reason = Reason::kCancelled, .message = "the job was cancelled"});
}

}  // namespace whittle::cli
