#include "core/base/descriptor_passing.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "core/base/error.h"

namespace whittle {
namespace {

struct Envelope {
  static constexpr size_t kMaxBytes = 4 * sizeof(int);

  explicit Envelope(size_t descriptor_bytes) {
    WHITTLE_CHECK(descriptor_bytes <= kMaxBytes);
    header.msg_controllen = CMSG_SPACE(descriptor_bytes);
  }
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  char byte = 0;
  iovec data{.iov_base = &byte, .iov_len = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxBytes)> control{};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data()};
};

}  // namespace

bool SendDescriptors(int socket, std::span<const int> descriptors) {
  Envelope envelope(descriptors.size_bytes());
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  return TEMP_FAILURE_RETRY(sendmsg(socket, &envelope.header, MSG_NOSIGNAL)) == 1;
}

bool ReceiveDescriptors(int socket, std::span<int> descriptors) {
  Envelope envelope(descriptors.size_bytes());
  if (TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC)) != 1) return false;
  const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  if (rights == nullptr || rights->cmsg_len != CMSG_LEN(descriptors.size_bytes())) return false;
  std::memcpy(descriptors.data(), CMSG_DATA(rights), descriptors.size_bytes());
  return true;
}

}  // namespace whittle
