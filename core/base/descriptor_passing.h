// Open files, sent over a Unix socket. Each message is one byte of the stream, with the descriptors beside it.
#pragma once

#include <span>

namespace whittle {

// Both give false if the other side has gone. They take a few descriptors at most.
bool SendDescriptors(int socket, std::span<const int> descriptors);
bool ReceiveDescriptors(int socket, std::span<int> descriptors);

}  // namespace whittle
