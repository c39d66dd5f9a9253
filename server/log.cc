#include "server/log.h"

#include <google/protobuf/json/json.h>
#include <google/protobuf/util/time_util.h>
#include <poll.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <string>
#include <thread>

namespace whittle::server {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxWaitingBytes = 1 << 20;

void WriteAll(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
    if (written < 0 && errno != EINTR && errno != EAGAIN) return;
    // Another process may have made the descriptor a non-blocking one.
    if (pollfd output{.fd = STDERR_FILENO, .events = POLLOUT}; written < 0) poll(&output, 1, -1);
    text.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

// A write to a pipe or a terminal can block for ever, so a thread of its own does it.
class LogWriter {
 public:
  // It is never destroyed, since its thread may be stuck.
  static LogWriter& Get() {
    static auto* const writer = new LogWriter;
    return *writer;
  }

  // While the log flows, a line is out before what it tells of goes on.
  void Print(const std::string& line) {
    std::unique_lock lock(mutex_);
    if (waiting_.size() + line.size() > kMaxWaitingBytes) {
      ++dropped_;
      return;
    }
    waiting_ += line + '\n';
    const int64_t number = ++accepted_;
    has_lines_.notify_one();
    if (!is_behind_) is_behind_ = !has_written_.wait_for(lock, 100ms, [&] { return written_ >= number; });
  }

  void Flush() {
    std::unique_lock lock(mutex_);
    has_written_.wait_for(lock, 1s, [&] { return written_ == accepted_; });
  }

  int64_t dropped() {
    const std::scoped_lock lock(mutex_);
    return dropped_;
  }

 private:
  // Its thread starts with every signal blocked, so that it takes none from the thread that waits for them.
  LogWriter() {
    sigset_t all{};
    sigset_t before{};
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread([this] { Write(); }).detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  [[noreturn]] void Write() {
    std::unique_lock lock(mutex_);
    for (int64_t told_dropped = 0;;) {
      has_lines_.wait(lock, [&] { return !waiting_.empty(); });
      std::string text = std::exchange(waiting_, {});
      if (const int64_t more = dropped_ - std::exchange(told_dropped, dropped_); more > 0)
        text += "whittled: dropped " + std::to_string(more) + " lines, since the log was not being read\n";
      const int64_t number = accepted_;
      lock.unlock();
      WriteAll(text);
      lock.lock();
      written_ = number;
      is_behind_ &= written_ < accepted_;
      has_written_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable has_lines_;
  std::condition_variable has_written_;
  std::string waiting_;
  int64_t accepted_ = 0;
  int64_t written_ = 0;
  int64_t dropped_ = 0;
  bool is_behind_ = false;
};

void Print(const std::string& line) { LogWriter::Get().Print(line); }

}  // namespace

void Log(std::string_view line) { Print("whittled: " + std::string(line)); }

void Log(CallRecord record) {
  using google::protobuf::util::TimeUtil;
  record.set_time(TimeUtil::ToString(TimeUtil::GetCurrentTime()));
  google::protobuf::json::PrintOptions options;
  options.preserve_proto_field_names = true;
  options.unquote_int64_if_possible = true;
  std::string json;
  if (google::protobuf::json::MessageToJsonString(record, &json, options).ok()) Print(json);
}

int64_t CountDroppedLogLines() { return LogWriter::Get().dropped(); }

void FlushLog() { LogWriter::Get().Flush(); }

}  // namespace whittle::server
