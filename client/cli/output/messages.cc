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
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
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

bool BeginsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

winsize SizeOf(int terminal) {
  winsize size = {};
  if (ioctl(terminal, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && size.ws_row > 0) return size;
  return {.ws_row = 24, .ws_col = 80};
}

// A line that wrapped could not be drawn over.
std::string_view Fitted(std::string_view line, int columns) {
  return {line.begin(), std::ranges::find_if(line, [&](char byte) {
            return BeginsCharacter(byte) && --columns == 0;
          })};
}

void ShowStatus(std::string_view text) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
  std::cerr << absl::StrCat(kClearLine, Fitted(text, SizeOf(STDERR_FILENO).ws_col));
  status_shown = true;
}

std::string_view Variable(const char* name) { return absl::NullSafeStringView(std::getenv(name)); }

bool IsScreen(int file) { return isatty(file) != 0 && Variable("TERM") != "dumb"; }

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

bool OutputIsScreen() { return IsScreen(STDOUT_FILENO); }

absl::Status Redraw(std::string_view text) {
  const winsize size = SizeOf(STDOUT_FILENO);
  // To the top, then each line over the one before, and then away with the rest.
  std::string drawn = "\x1B[H";
  int rows = size.ws_row;
  for (const std::string_view line : absl::StrSplit(absl::StripSuffix(text, "\n"), '\n')) {
    if (--rows == 0) break;
    absl::StrAppend(&drawn, Fitted(line, size.ws_col), "\x1B[K\n");
  }
  return Print(drawn + "\x1B[J");
}

size_t CountCharacters(std::string_view text) {
  return std::ranges::count_if(text, BeginsCharacter);
}

std::string Escaped(std::string_view text) {
  std::string escaped;
  size_t valid_end = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (at >= valid_end) valid_end = at + utf8_range::SpanStructurallyValid(text.substr(at));
    const char byte = text[at];
    // Terminals obey U+0080 to U+009F too. Their second byte then follows as one that is invalid.
    if (at < valid_end && byte == '\xC2' && (text[at + 1] & 0xE0) == 0x80) valid_end = at;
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
  if (!IsScreen(STDERR_FILENO)) return;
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
