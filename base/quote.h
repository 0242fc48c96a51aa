#pragma once

#include <string>
#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace gpulane {

// Someone else's text, made safe for a message: quoted, short, and free of control characters.
inline std::string Quote(std::string_view text) {
  size_t shown = std::min<size_t>(text.size(), 64);
  const auto continues_character = [](char byte) { return (byte & 0xC0) == 0x80; };
  while (shown > 0 && shown < text.size() && continues_character(text[shown])) --shown;
  return absl::StrCat("\"", absl::Utf8SafeCHexEscape(text.substr(0, shown)),
                      shown < text.size() ? "...\"" : "\"");
}

}  // namespace gpulane
