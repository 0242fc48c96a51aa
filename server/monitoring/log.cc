#include "server/monitoring/log.h"

#include <poll.h>
#include <unistd.h>

#include <climits>
#include <cmath>
#include <utility>

#include "absl/log/log_entry.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/wrappers.pb.h"
#include "utf8_validity.h"

namespace gpulane::server {
namespace {

constexpr size_t kMaxTextBytes = 1024;
constexpr size_t kMaxPendingBytes = 1 << 20;
constexpr int kWriteWaitMs = 200;

// A pipe that polls as writable takes PIPE_BUF bytes without blocking, so this can always give up.
bool WriteOut(std::string_view text, const std::stop_token& stop) {
  while (!text.empty()) {
    pollfd output{STDERR_FILENO, POLLOUT};
    if (poll(&output, 1, kWriteWaitMs) <= 0) {
      if (stop.stop_requested()) return false;
      continue;
    }
    // Whole lines where it can, so that others' writes fall between them.
    std::string_view piece = text.substr(0, PIPE_BUF);
    if (const size_t end = piece.rfind('\n'); end != std::string_view::npos)
      piece = piece.substr(0, end + 1);
    const ssize_t written = write(STDERR_FILENO, piece.data(), piece.size());
    if (written < 0 && errno != EINTR && errno != EAGAIN) return false;
    if (written > 0) text.remove_prefix(written);
  }
  return true;
}

}  // namespace

std::string Sanitize(std::string_view text) {
  std::string clean(text.substr(0, kMaxTextBytes));
  for (size_t at = 0; (at += utf8_range::SpanStructurallyValid(
                           std::string_view(clean).substr(at))) < clean.size();)
    clean[at] = '?';
  return text.size() > kMaxTextBytes ? clean + "..." : clean;
}

LogLine::LogLine(std::string_view level, std::string_view event)
    : json_(
          absl::FormatTime(R"({"time":"%Y-%m-%dT%H:%M:%E3SZ")", absl::Now(), absl::UTCTimeZone())) {
  Add("level", level).Add("event", event);
}

LogLine& LogLine::Add(std::string_view key, std::string_view text) {
  google::protobuf::StringValue value;
  value.set_value(Sanitize(text));
  std::string quoted;
  if (!text.empty() && google::protobuf::json::MessageToJsonString(value, &quoted).ok())
    absl::StrAppendFormat(&json_, R"(,"%s":%s)", key, quoted);
  return *this;
}

LogLine& LogLine::Add(std::string_view key, double number) {
  absl::StrAppendFormat(&json_, R"(,"%s":%.15g)", key, std::round(number * 1000) / 1000);
  return *this;
}

Log::Log() : writer_([this](const std::stop_token& stop) { Drain(stop); }) {
  absl::AddLogSink(this);
}

Log::~Log() { absl::RemoveLogSink(this); }

void Log::Write(const LogLine& line) {
  const std::string text = line.text();
  const MutexLock lock(mutex_);
  if (pending_.size() > kMaxPendingBytes) {
    ++dropped_;
  } else {
    pending_ += text;
    added_.NotifyOne();
  }
}

void Log::Send(const absl::LogEntry& entry) {
  if (entry.log_severity() == absl::LogSeverity::kError)
    Write(LogLine("error", "library").Add("message", entry.text_message()));
}

void Log::Drain(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] {
    const MutexLock lock(mutex_);
    added_.NotifyOne();
  });
  while (true) {
    MutexLock lock(mutex_);
    while (pending_.empty() && !stop.stop_requested()) added_.Wait(mutex_);
    const std::string lines = std::exchange(pending_, {});
    lock.Unlock();
    if ((lines.empty() || !WriteOut(lines, stop)) && stop.stop_requested()) return;
  }
}

}  // namespace gpulane::server
