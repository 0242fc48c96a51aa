#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <thread>

#include "absl/log/log_sink.h"
#include "base/mutex.h"

namespace gpulane::server {

// Someone else's text as valid UTF-8, and of a modest length.
std::string Sanitize(std::string_view text);

// One line of JSON. It begins with the time, the level and the event.
class LogLine {
 public:
  LogLine(std::string_view level, std::string_view event);

  // Empty text is left out.
  LogLine& Add(std::string_view key, std::string_view text);
  LogLine& Add(std::string_view key, double number);

  std::string text() const { return json_ + "}\n"; }

 private:
  std::string json_;
};

// Writes lines to standard error from a thread of its own. If nobody reads them fast enough it
// drops lines, so that no call ever waits for it. While it lives, the libraries' errors go there
// too. Safe from any thread.
class Log final : private absl::LogSink {
 public:
  Log();
  // Gives what is left a moment to be written.
  ~Log() override;

  void Write(const LogLine& line);

  int64_t dropped() const { return dropped_; }

 private:
  void Send(const absl::LogEntry& entry) override;
  void Drain(const std::stop_token& stop);

  Mutex mutex_;
  CondVar added_;
  std::string pending_ ABSL_GUARDED_BY(mutex_);
  std::atomic<int64_t> dropped_ = 0;
  std::jthread writer_;
};

}  // namespace gpulane::server
