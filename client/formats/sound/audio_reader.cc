

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "client/formats/elements.h"
#include "client/formats/memory_reader.h"
#include "client/formats/sound/audio.h"
#include "client/formats/sound/pcm.h"
#include "client/formats/sound/sound_file.h"

namespace gpulane::client {
namespace {

using namespace std::string_view_literals;

// Tags may follow the samples.
constexpr size_t kMaxTrailer = 512;

// What its log calls the length in WAV and CAF, AIFF, AU, W64 and RF64.
constexpr std::array kLengths = {"data"sv, "SSND"sv, "Data Size"sv, "riff"sv, "Riff size"sv};

absl::Status CheckLength(uint64_t promised, uint64_t present) {
  // Programs that write to a pipe cannot know the length, and put about 2^31 or 2^32.
  if (promised <= present || (promised & 0x7FFF0000) == 0x7FFF0000) return absl::OkStatus();
  return InvalidArgument("the file is cut short: its header promises ", promised,
                         " bytes of sound, and ", present, " follow");
}

// WAV and AIFF are chunks: a name, a length of 32 bits, and that many bytes, padded to even. Long
// tags fill libsndfile's log before it comes to the sound.
absl::Status CheckChunks(std::string_view bytes) {
  const bool little_endian = bytes.starts_with("RIFF");
  if (!little_endian && !bytes.starts_with("RIFX") && !bytes.starts_with("FORM"))
    return absl::OkStatus();
  for (size_t at = 12; at + 8 <= bytes.size();) {
    const std::string_view name = bytes.substr(at, 4);
    uint64_t size = 0;
    for (size_t i = 0; i < 4; ++i)
      size = (size << 8) | static_cast<uint8_t>(bytes[at + (little_endian ? 7 - i : 4 + i)]);
    at += 8;
    if (name == "data" || name == "SSND") return CheckLength(size, bytes.size() - at);
    at += size + (size % 2);
  }
  return absl::OkStatus();
}

// libsndfile reads what there is of a truncated file, and says so only in its log.
absl::Status CheckLog(SNDFILE* file) {
  std::array<char, 4096> log = {};
  sf_command(file, SFC_GET_LOG_INFO, log.data(), log.size());
  for (const std::string_view line : absl::StrSplit(log.data(), '\n')) {
    if (absl::StrContains(line, "truncated file")) return InvalidArgument("the file is cut short");
    // Such as "data : 8000 (should be 7600)".
    const std::vector<std::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(":()"), absl::SkipWhitespace());
    if (words.size() != 3 ||
        std::ranges::count(kLengths, absl::StripAsciiWhitespace(words[0])) == 0)
      continue;
    uint64_t promised = 0;
    uint64_t present = 0;
    if (absl::SimpleAtoi(words[1], &promised) &&
        absl::SimpleAtoi(absl::StripPrefix(words[2], "should be"), &present)) {
      RETURN_IF_ERROR(CheckLength(promised, present));
    }
  }
  return absl::OkStatus();
}

// An Ogg stream has no length, but its last page is marked. A page is a header of 27 bytes, the
// lengths of its segments, and those.
bool HasLastOggPage(std::string_view bytes) {
  const std::string_view page = absl::ClippedSubstr(bytes, bytes.rfind("OggS\0"sv));
  if (page.size() < 27 || (page[5] & 4) == 0) return false;
  size_t size = 27 + static_cast<uint8_t>(page[26]);
  for (const char length : page.substr(27, size - 27)) size += static_cast<uint8_t>(length);
  return size <= page.size();
}

// libsndfile goes by the size of a NIST file, and not by its header.
int64_t PromisedFrames(std::string_view bytes, const SF_INFO& info) {
  if (!bytes.starts_with("NIST_1A")) return info.frames == SF_COUNT_MAX ? 0 : info.frames;
  for (std::string_view line : absl::StrSplit(bytes.substr(0, 1024), '\n')) {
    int64_t frames = 0;
    if (absl::ConsumePrefix(&line, "sample_count -i") && absl::SimpleAtoi(line, &frames))
      return frames;
  }
  return 0;
}

}  // namespace

bool LooksLikeSound(std::string_view bytes, std::string_view path) {
  const std::string_view form = bytes.substr(std::min<size_t>(bytes.size(), 8), 4);
  // A table's header can spell these too, but has no zero byte.
  if (absl::StrContains(bytes.substr(0, 24), '\0') &&
      (form == "WAVE" || bytes.starts_with("dns.") ||
       (bytes.starts_with("FORM") && form.starts_with("AIF")))) {
    return true;
  }
  const auto starts = [&](std::string_view magic) { return bytes.starts_with(magic); };
  const auto ends = [&](std::string_view name) { return absl::EndsWithIgnoreCase(path, name); };
  // The first bytes of the others say too little: an MP3's may be those of UTF-16.
  return std::ranges::any_of(
             std::array{"fLaC"sv, "OggS"sv, "caff\0"sv, ".snd\0"sv, "riff.\x91"sv, "ID3\2"sv,
                        "ID3\3"sv, "ID3\4"sv, "NIST_1A"sv, "Creative Voice File"sv},
             starts) ||
         std::ranges::any_of(std::array{".mp3", ".mp2", ".htk", ".iff", ".8svx", ".sf", ".ircam",
                                        ".paf", ".pvf", ".avr", ".sds", ".wve", ".xi"},
                             ends);
}

absl::StatusOr<Dataset> ReadAudio(std::string_view bytes, const ReadOptions& options) {
  if (bytes.starts_with("OggS") && !HasLastOggPage(bytes))
    return InvalidArgument("the file is cut short");
  MemoryReader reader{bytes};
  SF_VIRTUAL_IO callbacks = {.get_filelen = MemoryReader::Size,
                             .seek = MemoryReader::Seek,
                             .read = MemoryReader::Read,
                             .tell = [](void* self) { return MemoryReader::Of(self).position; }};
  SF_INFO info = {};
  ASSIGN_OR_RETURN(const SoundFile file,
                   OpenSound(
                       "cannot read it as sound; it may be cut short or damaged",
                       [&] { return sf_open_virtual(&callbacks, SFM_READ, &info, &reader); }));
  RETURN_IF_ERROR(CheckChunks(bytes));
  RETURN_IF_ERROR(CheckLog(file.get()));

  // Read in blocks, so that memory follows what the file holds and not what it claims.
  std::vector<float> samples;
  samples.reserve(std::min(std::ssize(bytes) / info.channels, info.frames) * info.channels);
  std::vector<float> block(size_t{4096} * info.channels);
  while (const sf_count_t count = sf_read_float(file.get(), block.data(), std::ssize(block))) {
    samples.insert(samples.end(), block.begin(), block.begin() + count);
    if (samples.size() > bytes.size())
      RETURN_IF_ERROR(options.CheckSize(std::ssize(samples) * SizeOf(v1::DTYPE_FLOAT32)));
  }
  const int64_t frames = std::ssize(samples) / info.channels;
  if (const int64_t promised = PromisedFrames(bytes, info); frames < promised) {
    return InvalidArgument("the file is cut short or damaged: only ", frames, " of its ", promised,
                           " frames can be read");
  }
  if (const size_t data = bytes.find("data");
      frames == 0 && data != bytes.npos && bytes.size() - data > kMaxTrailer) {
    return InvalidArgument(
        "its header says that it has no sound, but more follows; was the recording interrupted?");
  }
  samples.resize(frames * info.channels);
  Array array = Array::Of(std::move(samples));
  if (info.channels > 1) array = array.Reshaped({frames, info.channels});
  return Dataset{.array = array, .audio = AudioInfo{info.samplerate, info.format}};
}

absl::StatusOr<Dataset> AsSound(const Array& samples, int sample_rate) {
  const std::optional<Pcm> pcm = Pcm::Of(samples.dtype());
  if (!pcm) return Dataset{.array = samples, .audio = AudioInfo{sample_rate, SF_FORMAT_FLOAT}};
  const int bytes = SizeOf(samples.dtype());
  ASSIGN_OR_RETURN(const Array scaled, ConvertTo(samples, bytes < 4 ? v1::DTYPE_FLOAT32 : v1::DTYPE_FLOAT64));
  const auto scale = [silence = pcm->silence,
                      step = 1 / pcm->full]<typename T>(std::span<T> levels) {
    for (T& level : levels) level = static_cast<T>((level - silence) * step);
  };
  bytes < 4 ? scale(scaled.elements<float>()) : scale(scaled.elements<double>());
  const int encoding = bytes == 1   ? SF_FORMAT_PCM_U8
                       : bytes == 2 ? SF_FORMAT_PCM_16
                                    : SF_FORMAT_PCM_32;
  return Dataset{.array = scaled, .audio = AudioInfo{sample_rate, encoding}};
}

}  // namespace gpulane::client
