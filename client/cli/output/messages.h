// What the command line says. All but the result goes to standard error. Safe from any thread.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <thread>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "client/formats/dataset.h"

namespace gpulane::cli {

// The result, on standard output.
absl::Status Print(std::string_view text);

// Whether standard output is a terminal that can be drawn on.
bool OutputIsScreen();

// Puts as much of `text` on that as fits, in place of what it shows.
absl::Status Redraw(std::string_view text);

// Of valid UTF-8.
size_t CountCharacters(std::string_view text);

// With control characters and bytes that are not UTF-8 spelt out. Line breaks stay.
std::string Escaped(std::string_view text);

// Escaped, on standard error.
void SayLine(std::string_view line);

template <typename... Pieces>
void Say(const Pieces&... pieces) {
  SayLine(absl::StrCat(pieces...));
}

inline client::Warn WarnAbout(const std::string& file) {
  return [file](const std::string& warning) { Say("warning: ", file, ": ", warning); };
}

// Whether a command that failed so was given wrong input or flags.
inline bool IsUsersMistake(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsOutOfRange(status) || absl::IsNotFound(status);
}

// `width` columns, of which the `share` from 0 to 1 is filled.
std::string Bar(double share, int width);

// While it lives, keeps a line up to date on a terminal. Quick work shows none.
class StatusLine {
 public:
  explicit StatusLine(std::function<std::string()> text);
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;

 private:
  std::jthread painter_;
};

}  // namespace gpulane::cli
