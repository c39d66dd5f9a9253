#pragma once

#include <string>

#include "client/client.h"
#include "core/api/report.h"

namespace whittle::cli {

// One line of standard error that is redrawn in place and wiped at the end. It shows only on a terminal.
class ProgressLine {
 public:
  explicit ProgressLine(bool is_wanted);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void Show(const v1::Event& event);
  void Show(client::Direction direction, int64_t done_bytes, int64_t total_bytes);
  void Show(const Error& retried, std::chrono::milliseconds pause);
  void ShowBar(const std::string& label, int64_t done_bytes, int64_t total_bytes);
  void Draw(const std::string& text);

 private:
  bool is_on_;
  bool has_drawn_ = false;
  Stopwatch since_drawn_;
};

}  // namespace whittle::cli
