#include "client/cli/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

#include "core/base/text.h"
#include "rpc/flags.h"

namespace whittle::cli {
namespace {

constexpr const char* kWipeLine = "\r\x1b[K";
constexpr auto kRedrawInterval = std::chrono::milliseconds(100);
constexpr int64_t kBarWidth = 20;

}  // namespace

ProgressLine::ProgressLine(bool is_wanted) : is_on_(is_wanted && isatty(STDERR_FILENO) == 1) {}

ProgressLine::~ProgressLine() {
  if (has_drawn_) std::fputs(kWipeLine, stderr);
}

void ProgressLine::Show(const v1::Event& event) {
  const std::string variant = event.variant().empty() ? "" : Printable(event.variant()) + ": ";
  if (const v1::Progress& progress = event.progress(); event.has_progress()) {
    const std::string steps =
        fmt::format(": run {}, on inputs {} of {}", progress.run(), progress.trial(), progress.trials());
    const std::string place = fmt::format(", in place {}", progress.queue_position());
    Draw(variant + ToFlagValue(progress.stage()) + (progress.run() > 0 ? steps : "") +
         (progress.queue_position() > 0 ? place : ""));
  }
  if (!event.has_pass_statistics()) return;
  const v1::PassStatistics& pass = event.pass_statistics();
  Draw(fmt::format("{}optimizing: {} after {}, round {}", variant, Counted(pass.output().nodes(), "node"),
                   Printable(pass.pass_name()), pass.round()));
}

void ProgressLine::Show(client::Direction direction, int64_t done_bytes, int64_t total_bytes) {
  ShowBar(direction == client::Direction::kUpload ? "uploading" : "downloading", done_bytes, total_bytes);
}

void ProgressLine::ShowBar(const std::string& label, int64_t done_bytes, int64_t total_bytes) {
  if (since_drawn_.elapsed() < kRedrawInterval || total_bytes <= 0) return;
  const std::string bar(kBarWidth * done_bytes / total_bytes, '#');
  Draw(fmt::format("{} [{:<{}}] {} of {}", label, bar, kBarWidth, FormatBytes(done_bytes), FormatBytes(total_bytes)));
}

void ProgressLine::Show(const Error& retried, std::chrono::milliseconds pause) {
  Draw(fmt::format("{}: trying again in {:.1f} s", NameOf(retried.reason),
                   std::chrono::duration<double>(pause).count()));
}

void ProgressLine::Draw(const std::string& text) {
  if (!is_on_) return;
  std::fputs((kWipeLine + text).c_str(), stderr);
  has_drawn_ = true;
  since_drawn_ = {};
}

}  // namespace whittle::cli
