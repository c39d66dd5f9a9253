// The token and certificate files that both programs read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"

namespace whittle {

inline constexpr std::string_view kAuthorizationHeader = "authorization";
inline constexpr std::string_view kBearerPrefix = "Bearer ";
inline constexpr std::string_view kRequestIdHeader = "x-request-id";
inline constexpr std::string_view kTraceParentHeader = "traceparent";

// Whether a header can carry it as it is.
bool FitsHeader(std::string_view text);

// One token a line. Blank lines, lines that start with '#', surrounding spaces and a byte-order mark are passed
// over. `source` names the text in errors, which never quote it.
Result<std::vector<std::string>> ParseTokens(std::string_view text, std::string_view source);

// `flag` names the file in errors. A pipe works too.
Result<std::string> ReadSecret(const std::string& path, std::string_view flag);

// gRPC takes any bytes for these, and would fail only at each handshake.
Result<> CheckKeyPair(const std::string& certificate_path, const std::string& key_path);
Result<> CheckAuthorities(const std::string& path, std::string_view flag);

}  // namespace whittle
