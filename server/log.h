// The log, on standard error. Text from a caller or a model must be made printable first. A log that nobody reads
// holds up no thread.
#pragma once

#include <cstdint>
#include <string_view>

#include "whittle/log/v1/log.pb.h"

namespace whittle::server {

using CallRecord = log::v1::CallRecord;

// A line of plain text about the server itself.
void Log(std::string_view line);

// A line of JSON about a call that has ended.
void Log(CallRecord record);

// Lines that found no room, since standard error was not being read.
int64_t CountDroppedLogLines();

// Gives the lines that still wait a moment to get out, before the process ends.
void FlushLog();

}  // namespace whittle::server
