#include "core/base/text.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <ranges>
#include <vector>

namespace whittle {
namespace {

struct TimeUnit {
  std::string_view name;
  int64_t milliseconds;
};
constexpr auto kTimeUnits = std::to_array<TimeUnit>({{"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}});

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t substituted = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({substituted, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

template <class Number>
std::optional<Number> ParseWhole(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
  if (digits.size() > 1 && digits[0] == '0' && std::isdigit(static_cast<unsigned char>(digits[1])) != 0)
    return std::nullopt;
  if (text.starts_with('+') && !digits.starts_with('-')) text = digits;
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// A number, and the letters at the end. Spaces may stand around each.
std::pair<std::string_view, std::string> SplitUnit(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  const std::string_view number = text.substr(0, text.find_last_of("0123456789") + 1);
  std::string unit(text.substr(number.size()));
  std::erase(unit, ' ');
  return {number, unit};
}

}  // namespace

std::optional<int64_t> ParseInteger(std::string_view text) { return ParseWhole<int64_t>(text); }

std::optional<double> ParseDouble(std::string_view text) {
  const std::optional<double> number = ParseWhole<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::string Printable(std::string_view text, size_t max_bytes) {
  const std::string literal = fmt::format("{:?}", text.substr(0, max_bytes));
  // The literal's own quoting is undone, so that escaping text twice changes nothing.
  std::string plain;
  for (size_t i = 1; i + 1 < literal.size(); ++i) {
    if (literal[i] == '\\' && (literal[i + 1] == '\\' || literal[i + 1] == '"')) ++i;
    plain += literal[i];
  }
  return text.size() > max_bytes ? plain + "..." : plain;
}

std::string Quoted(std::string_view text) { return "'" + Printable(text) + "'"; }

std::string FormatBytes(int64_t bytes) {
  static constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, kUnits.at(unit));
}

std::string Counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<int64_t> ParseBytes(std::string_view text) {
  auto [number, unit] = SplitUnit(text);
  double amount = ParseDouble(number).value_or(-1);
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::tolower(c); });
  if (unit.ends_with('b')) unit.pop_back();
  const bool is_binary = unit.size() == 2 && unit[1] == 'i';
  const size_t power = unit.empty() ? 0 : std::string_view(" kmgt").find(unit[0]);
  if (power == std::string_view::npos || (unit.size() > 1 && !is_binary)) return std::nullopt;
  // There is no part of a byte, so in "1.000" the point stands between thousands.
  if (power == 0 && number.contains('.') && !number.contains('e')) return std::nullopt;
  amount *= std::pow(is_binary ? 1024 : 1000, power);
  return amount >= 0 && amount <= 0x1p60 ? std::optional(static_cast<int64_t>(amount)) : std::nullopt;
}

std::string FormatDuration(std::chrono::milliseconds duration) {
  const auto divides = [&](const TimeUnit& unit) { return duration.count() % unit.milliseconds == 0; };
  const TimeUnit& unit = *std::ranges::find_if(kTimeUnits, divides);
  return fmt::format("{}{}", duration.count() / unit.milliseconds, unit.name);
}

std::optional<std::chrono::milliseconds> ParseDuration(std::string_view text) {
  constexpr auto kMaxMilliseconds = std::chrono::milliseconds(std::chrono::years(10)).count();
  const auto [number, name] = SplitUnit(text);
  double amount = ParseDouble(number).value_or(-1);
  const auto* unit = std::ranges::find(kTimeUnits, name.empty() ? "s" : name, &TimeUnit::name);
  if (unit == kTimeUnits.end()) return std::nullopt;
  amount *= static_cast<double>(unit->milliseconds);
  return amount >= 0 && amount <= kMaxMilliseconds ? std::optional(std::chrono::milliseconds(std::llround(amount)))
                                                   : std::nullopt;
}

bool IsHostAndPort(std::string_view address) {
  const size_t colon = address.rfind(':');
  if (colon == std::string_view::npos || colon == 0 || address.contains('/')) return false;
  const std::string_view port = address.substr(colon + 1);
  return !port.starts_with('+') && ParseWhole<uint16_t>(port);
}

bool HasWord(std::string_view list, std::string_view word) {
  return std::ranges::any_of(std::views::split(list, ' '), [&](auto each) { return std::string_view(each) == word; });
}

bool MatchesPattern(const std::string& pattern, const std::string& name) {
  return !name.empty() && (name == pattern || fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0);
}

std::string_view Nearest(std::string_view word, std::span<const std::string_view> candidates) {
  constexpr size_t kMaxWordLength = 200;
  if (candidates.empty()) return {};
  return std::ranges::min(candidates, {},
                          [&](std::string_view other) { return EditDistance(word.substr(0, kMaxWordLength), other); });
}

}  // namespace whittle
