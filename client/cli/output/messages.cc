#include "client/cli/output/messages.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "base/mutex.h"
#include "base/periodic.h"
#include "utf8_validity.h"

namespace gpulane::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kClearLine = "\r\x1B[K";

Mutex mutex;
bool status_shown ABSL_GUARDED_BY(mutex) = false;

void ClearStatus() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
  if (std::exchange(status_shown, false)) std::cerr << kClearLine;
}

void ShowStatus(std::string_view text) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
  // A line that wrapped could not be cleared.
  winsize size = {};
  int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
  const auto end = std::ranges::find_if(
      text, [&](char byte) { return (byte & 0xC0) != 0x80 && --columns == 0; });
  std::cerr << absl::StrCat(kClearLine, std::string_view(text.begin(), end));
  status_shown = true;
}

std::string_view Variable(const char* name) { return absl::NullSafeStringView(std::getenv(name)); }

bool SpeaksUtf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    if (!Variable(name).empty()) return absl::StrContainsIgnoreCase(Variable(name), ".utf");
  }
  return false;
}

// Not from a job in the background, which would draw over the prompt.
bool MayDraw() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground < 0 || foreground == getpgrp();
}

}  // namespace

absl::Status Print(std::string_view text) {
  if (std::cout << text << std::flush) return absl::OkStatus();
  return absl::DataLossError("cannot write to standard output");
}

std::string Escaped(std::string_view text) {
  std::string escaped;
  size_t valid_end = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (at >= valid_end) valid_end = at + utf8_range::SpanStructurallyValid(text.substr(at));
    const char byte = text[at];
    const bool plain = at < valid_end && (!absl::ascii_iscntrl(byte) || byte == '\n');
    escaped += plain ? std::string(1, byte) : absl::StrFormat("\\x%02x", byte);
  }
  return escaped;
}

void SayLine(std::string_view line) {
  const std::string text = absl::StrCat("gpulane: ", Escaped(line), "\n");
  const MutexLock lock(mutex);
  ClearStatus();
  std::cerr << text;
}

std::string Bar(double share, int width) {
  static constexpr std::array kBlocks = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
  const bool blocks = SpeaksUtf8();
  const int eighths =
      share > 0 ? static_cast<int>(std::round(std::min(share, 1.0) * width * 8)) : 0;
  std::string bar;
  for (int column = 0; column < width; ++column) {
    const int filled = std::clamp(eighths - 8 * column, 0, 8);
    bar += blocks ? kBlocks[filled] : filled >= 4 ? "#" : " ";
  }
  return bar;
}

StatusLine::StatusLine(std::function<std::string()> text) {
  if (isatty(STDERR_FILENO) == 0 || Variable("TERM") == "dumb") return;
  painter_ = std::jthread([text = std::move(text)](const std::stop_token& stop) {
    for (auto pause = 400ms; SleepUnlessStopped(pause, stop); pause = 100ms) {
      const MutexLock lock(mutex);
      if (MayDraw()) ShowStatus(text());
    }
    const MutexLock lock(mutex);
    ClearStatus();
  });
}

}  // namespace gpulane::cli
