#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace whittle {

// Text from a model or a caller, made safe for a terminal, a log or a protobuf string: control characters
// and broken UTF-8 are escaped, and text past `max_bytes` is cut.
std::string Printable(std::string_view text, size_t max_bytes = 200);

// The same, between single quotes.
std::string Quoted(std::string_view text);

// As in "512 B" and "1.5 MiB".
std::string FormatBytes(int64_t bytes);

// As in "1 node" and "2 nodes".
std::string Counted(int64_t count, std::string_view noun);

// Each number is read whole and in decimal, or not at all. A leading zero could mean octal, or be what a comma between
// thousands has left, so there may be none.
std::optional<int64_t> ParseInteger(std::string_view text);
// Reads "0.001" or "1e-3". Nothing for what is not finite.
std::optional<double> ParseDouble(std::string_view text);

// Reads "0", "500kB" or "1.5 MiB". Nothing for any other form, or past 2^60.
std::optional<int64_t> ParseBytes(std::string_view text);

// As in "250ms", "90s" and "2h": the largest unit that divides it.
std::string FormatDuration(std::chrono::milliseconds duration);

// Reads "500ms", "90s", "1.5m" or "2h". A bare number is seconds. Nothing for any other form, or past ten years.
std::optional<std::chrono::milliseconds> ParseDuration(std::string_view text);

// True for HOST:PORT with a port that exists. gRPC would silently wrap a larger number around.
bool IsHostAndPort(std::string_view address);

// For a list with spaces between its words.
bool HasWord(std::string_view list, std::string_view word);

// In a pattern, * stands for any text and ? for one character. A name also matches itself.
bool MatchesPattern(const std::string& pattern, const std::string& name);

// The candidate that is the fewest edits away from `word`, for "did you mean".
std::string_view Nearest(std::string_view word, std::span<const std::string_view> candidates);

}  // namespace whittle
