// Flags with numbers, which both programs take. CLI11 itself would read "0,001" as 1, and "021" as 17.
#pragma once

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <chrono>
#include <functional>
#include <string>

#include "core/base/text.h"

namespace whittle {

inline CLI::Option* AddCountFlag(CLI::App& app, const std::string& flag, int min, int max,
                                 const std::function<void(int)>& set, const std::string& help) {
  const auto store = [=](const std::string& text) {
    const auto count = ParseInteger(text);
    if (!count || *count < min || *count > max) {
      throw CLI::ValidationError(
          flag, fmt::format("{} is not a whole number from {} to {} with no leading zero", Quoted(text), min, max));
    }
    set(static_cast<int>(*count));
  };
  return app.add_option_function<std::string>(flag, store, help)->type_name("N");
}

inline CLI::Option* AddRealFlag(CLI::App& app, const std::string& flag, const std::function<void(double)>& set,
                                const std::string& help) {
  const auto store = [=](const std::string& text) {
    const auto number = ParseDouble(text);
    if (!number) throw CLI::ValidationError(flag, Quoted(text) + " is not a number such as 0.001 or 1e-3");
    set(*number);
  };
  return app.add_option_function<std::string>(flag, store, help);
}

// `Target` is int64_t, or an optional one.
template <class Target>
CLI::Option* AddSizeFlag(CLI::App& app, const std::string& flag, Target& bytes, const std::string& help) {
  const auto store = [&bytes, flag](const std::string& text) {
    const auto parsed = ParseBytes(text);
    if (!parsed || *parsed == 0)
      throw CLI::ValidationError(flag,
                                 "give a size above zero, such as 500MB or 1.5GiB, with no comma or leading zero");
    bytes = *parsed;
  };
  return app.add_option_function<std::string>(flag, store, help)->type_name("SIZE");
}

// `Target` is a duration, or an optional one.
template <class Target>
CLI::Option* AddTimeFlag(CLI::App& app, const std::string& flag, Target& time, const std::string& help) {
  const auto store = [&time, flag](const std::string& text) {
    const auto parsed = ParseDuration(text);
    if (!parsed || parsed->count() == 0)
      throw CLI::ValidationError(
          flag, "give a time above zero in one unit, such as 500ms, 90s, 10m or 2h, with no comma or leading zero");
    time = *parsed;
  };
  return app.add_option_function<std::string>(flag, store, help)->type_name("TIME");
}

}  // namespace whittle
