#include "client/formats/sound/encoding.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

// A WAV's numbers for its encodings.
constexpr uint64_t kIntegers = 1;
constexpr uint64_t kFloats = 3;
constexpr uint64_t kMp2 = 0x50;
constexpr uint64_t kMp3 = 0x55;
constexpr uint64_t kExtensible = 0xFFFE;
// Microsoft's ADPCM, A-law, mu-law, IMA's ADPCM, GSM, NMS's ADPCM and G.721.
constexpr std::array<uint64_t, 7> kCompressions = {2, 6, 7, 0x11, 0x31, 0x38, 0x40};

uint64_t WavEncoding(const SoundChunks& chunks) {
  const std::string_view format = chunks.Find("fmt ");
  const uint64_t encoding = NumberAt(format, 0, 2, chunks.order);
  return encoding == kExtensible ? NumberAt(format, 24, 4, chunks.order) : encoding;
}

absl::Status CheckDepth(bool floats, uint64_t bits) {
  if (floats ? bits == 32 || bits == 64 : bits <= 32) return absl::OkStatus();
  return InvalidArgument("sound of ", bits, "-bit ", floats ? "floats" : "integers",
                         " is not supported; save it with 32 bits");
}

}  // namespace

bool HoldsMpeg(const SoundChunks& chunks) {
  return WavEncoding(chunks) == kMp2 || WavEncoding(chunks) == kMp3;
}

absl::Status CheckEncoding(const SoundChunks& chunks) {
  const auto number = [&](std::string_view name, size_t at, size_t width) {
    return NumberAt(chunks.Find(name), at, width, chunks.order);
  };
  if (const uint64_t encoding = WavEncoding(chunks); encoding != 0) {
    if (encoding == kIntegers || encoding == kFloats)
      return CheckDepth(encoding == kFloats, number("fmt ", 14, 2));
    if (std::ranges::count(kCompressions, encoding) > 0) return absl::OkStatus();
    return InvalidArgument(absl::StrFormat(
        "this WAV's compression, number 0x%04X, is not supported; save it as PCM", encoding));
  }
  // An AIFF's, unless it names a compression.
  const std::string_view compression = absl::ClippedSubstr(chunks.Find("COMM"), 18, 4);
  if (compression.empty() || compression == "NONE" || compression == "sowt")
    RETURN_IF_ERROR(CheckDepth(false, number("COMM", 6, 2)));
  // A CAF's.
  if (absl::ClippedSubstr(chunks.Find("desc"), 8, 4) != "lpcm") return absl::OkStatus();
  return CheckDepth(number("desc", 12, 4) % 2 == 1, number("desc", 28, 4));
}

}  // namespace gpulane::client
