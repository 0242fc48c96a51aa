#pragma once

#include <iostream>
#include <string>

#include "absl/strings/str_cat.h"
#include "client/formats/dataset.h"

namespace gpulane::cli {

// A line on standard error, which leaves standard output to the result.
template <typename... Pieces>
void Say(const Pieces&... pieces) {
  std::cerr << absl::StrCat("gpulane: ", pieces..., "\n");
}

inline client::Warn WarnAbout(const std::string& file) {
  return [file](const std::string& warning) { Say("warning: ", file, ": ", warning); };
}

}  // namespace gpulane::cli
