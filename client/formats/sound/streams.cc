#include "client/formats/sound/streams.h"

#include "absl/strings/string_view.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

using namespace std::string_view_literals;

constexpr size_t kId3HeaderBytes = 10;
constexpr size_t kOggHeaderBytes = 27;
constexpr std::string_view kOggPage = "OggS\0"sv;
constexpr std::string_view kFirstOggPage = "OggS\0\2\0\0\0\0\0\0\0\0"sv;
// With the header of its first block, which always has this length.
constexpr std::string_view kFlacStart = "fLaC\0\0\0\x22"sv;

// An Ogg stream has no length, but its last page is marked. A page is a header, the lengths of its
// segments, and those.
bool HasLastOggPage(std::string_view bytes) {
  const std::string_view page = absl::ClippedSubstr(bytes, bytes.rfind(kOggPage));
  if (page.size() < kOggHeaderBytes || (page[5] & 4) == 0) return false;
  const size_t segments = static_cast<uint8_t>(page[kOggHeaderBytes - 1]);
  size_t size = kOggHeaderBytes + segments;
  for (const char length : page.substr(kOggHeaderBytes, segments))
    size += static_cast<uint8_t>(length);
  return size <= page.size();
}

// Where the next stream starts. Ogg streams that begin together run side by side.
size_t EndOfStream(std::string_view bytes) {
  if (bytes.starts_with("fLaC")) return bytes.find(kFlacStart, 1);
  if (!bytes.starts_with(kOggPage)) return std::string_view::npos;
  size_t page = 0;
  while (absl::ClippedSubstr(bytes, page).starts_with(kFirstOggPage))
    page = bytes.find(kOggPage, page + 1);
  return bytes.find(kFirstOggPage, page);
}

}  // namespace

bool StartsWithId3(std::string_view bytes) {
  return bytes.starts_with("ID3\2") || bytes.starts_with("ID3\3") || bytes.starts_with("ID3\4");
}

std::string_view WithoutId3(std::string_view bytes) {
  while (StartsWithId3(bytes)) {
    size_t size = 0;
    for (const char digit : absl::ClippedSubstr(bytes, 6, 4)) size = size << 7 | (digit & 0x7F);
    bytes = absl::ClippedSubstr(bytes, kId3HeaderBytes + size);
  }
  return bytes;
}

absl::StatusOr<std::vector<std::string_view>> SplitStreams(std::string_view bytes) {
  std::vector<std::string_view> streams;
  do {
    streams.push_back(bytes.substr(0, EndOfStream(bytes)));
    if (bytes.starts_with("OggS") && !HasLastOggPage(streams.back()))
      return InvalidArgument("the file is cut short");
    bytes.remove_prefix(streams.back().size());
  } while (!bytes.empty());
  return streams;
}

}  // namespace gpulane::client
