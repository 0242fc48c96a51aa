#include "client/formats/table/text_encoding.h"

#include <iconv.h>

#include "base/quote.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

// Without a byte order mark, UTF-16 shows in the zero halves of its first characters.
const char* Utf16Of(std::string_view bytes) {
  if (bytes.size() < 2) return "";
  if (bytes.starts_with("\xFF\xFE") || (bytes[0] != 0 && bytes[1] == 0)) return "UTF-16LE";
  return bytes.starts_with("\xFE\xFF") || (bytes[0] == 0 && bytes[1] != 0) ? "UTF-16BE" : "";
}

absl::StatusOr<InputFile> ToUtf8(const InputFile& file, const std::string& encoding) {
  // Pages that stay unwritten take no memory.
  ASSIGN_OR_RETURN(Array room, Array::Allocate(v1::DTYPE_UINT32, {std::ssize(file.view())}));
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1)
    return InvalidArgument("--encoding ", Quote(encoding), " is unknown; iconv -l lists the names");
  char* from = file.data.get();
  char* to = room.bytes().data();
  size_t from_left = file.size;
  size_t to_left = room.bytes().size();
  iconv(converter, &from, &from_left, &to, &to_left);
  // Some encodings hold a letter back, in case an accent follows.
  iconv(converter, nullptr, nullptr, &to, &to_left);
  iconv_close(converter);
  if (from_left > 0) {
    return InvalidArgument("this is not text in ", Quote(encoding), " at byte ",
                           file.size - from_left + 1,
                           "; set --encoding, or --raw for bare numbers");
  }
  return InputFile::In(room, room.bytes().size() - to_left);
}

}  // namespace

absl::StatusOr<InputFile> DecodeText(InputFile file, std::string encoding) {
  if (encoding.empty()) encoding = Utf16Of(file.view());
  if (!encoding.empty()) {
    ASSIGN_OR_RETURN(file, ToUtf8(file, encoding));
  }
  if (file.view().starts_with("\uFEFF")) file = {{file.data, file.data.get() + 3}, file.size - 3};
  // DOS ends a file so.
  if (file.view().ends_with('\x1A')) --file.size;
  char* to = file.data.get();
  char previous = 0;
  for (const char byte : file.view()) {
    if (static_cast<uint8_t>(byte) < '\t') {
      return InvalidArgument(
          "this is not text, .npy, sound, a PNG, a JPEG or a TIFF; --raw reads bare numbers, and "
          "--encoding other text");
    }
    if (byte != '\n' || previous != '\r') *to++ = byte == '\r' ? '\n' : byte;
    previous = byte;
  }
  return InputFile{file.data, static_cast<size_t>(to - file.data.get())};
}

}  // namespace gpulane::client
