#include "client/formats/table/text_encoding.h"

#include <iconv.h>

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

// iconv's name for the encoding, or null if it is not UTF-16. Without a byte order mark, UTF-16
// shows in the zero halves of its first characters.
const char* Utf16Of(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\xFF\xFE") || (bytes[0] != 0 && bytes[1] == 0)) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF") || (bytes[0] == 0 && bytes[1] != 0)) return "UTF-16BE";
  return nullptr;
}

absl::Status NotText() {
  return InvalidArgument(
      "this is not text, .npy, sound, a PNG, a JPEG or a TIFF; --raw reads bare numbers");
}

absl::StatusOr<std::string> ToUtf8(std::string_view bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    return InvalidArgument("this host cannot decode ", encoding, "; save the file as UTF-8");
  }
  std::string text(bytes.size() / 2 * 3, '\0');
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  size_t from_left = bytes.size();
  size_t to_left = text.size();
  iconv(converter, &from, &from_left, &to, &to_left);
  iconv_close(converter);
  if (from_left > 0) return NotText();
  text.resize(text.size() - to_left);
  return text;
}

}  // namespace

absl::StatusOr<std::string> DecodeText(std::string_view bytes) {
  std::string converted;
  if (const char* encoding = Utf16Of(bytes)) {
    ASSIGN_OR_RETURN(converted, ToUtf8(bytes, encoding));
    bytes = converted;
  }
  absl::ConsumePrefix(&bytes, "\xEF\xBB\xBF");
  // DOS ends a file so.
  absl::ConsumeSuffix(&bytes, "\x1A");
  if (std::ranges::any_of(bytes, [](unsigned char byte) { return byte < '\t'; })) return NotText();
  return absl::StrReplaceAll(bytes, {{"\r\n", "\n"}, {"\r", "\n"}});
}

}  // namespace gpulane::client
