#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "client/formats/elements.h"
#include "client/formats/memory_reader.h"
#include "client/formats/sound/audio.h"
#include "client/formats/sound/chunks.h"
#include "client/formats/sound/encoding.h"
#include "client/formats/sound/mpeg.h"
#include "client/formats/sound/pcm.h"
#include "client/formats/sound/samples.h"
#include "client/formats/sound/sound_file.h"
#include "client/formats/sound/sound_metadata.h"
#include "client/formats/sound/streams.h"

namespace gpulane::client {
namespace {

using namespace std::string_view_literals;

// Whether the first bytes are those of a common format that libsndfile reads.
bool HasSoundMagic(std::string_view bytes) {
  const std::string_view form = bytes.substr(std::min<size_t>(bytes.size(), 8), 4);
  // A table's header can spell these too, but has no zero byte.
  if (absl::StrContains(bytes.substr(0, 24), '\0') &&
      (form == "WAVE" || bytes.starts_with("dns.") ||
       (bytes.starts_with("FORM") && form.starts_with("AIF")))) {
    return true;
  }
  return std::ranges::any_of(std::array{"fLaC"sv, "OggS"sv, "caff\0"sv, ".snd\0"sv, "riff.\x91"sv,
                                        "NIST_1A"sv, "Creative Voice File"sv},
                             [&](std::string_view magic) { return bytes.starts_with(magic); });
}

// An MP3 may begin with tags, or in the middle of a frame.
bool MayBeMpeg(std::string_view bytes, std::string_view path) {
  return StartsWithId3(bytes) || StartsWithMpegFrame(bytes) ||
         absl::EndsWithIgnoreCase(path, ".mp3") || absl::EndsWithIgnoreCase(path, ".mp2");
}

// libsndfile reads what there is of a truncated file, and says so only in its log.
absl::Status CheckLog(SNDFILE* file) {
  std::array<char, 4096> log = {};
  sf_command(file, SFC_GET_LOG_INFO, log.data(), log.size());
  if (!absl::StrContains(log.data(), "truncated file")) return absl::OkStatus();
  return InvalidArgument("the file is cut short");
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

absl::Status Decode(std::string_view bytes, Samples& samples) {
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
  RETURN_IF_ERROR(CheckLog(file.get()));
  AudioInfo stream{info.samplerate, info.format, info.channels};
  ReadLibraryMetadata(file.get(), stream);
  if (bytes.starts_with("fLaC")) ReadFlacMetadata(bytes, stream);
  RETURN_IF_ERROR(samples.Begin(stream));

  const int64_t before = samples.frames();
  samples.Reserve(std::clamp<int64_t>(info.frames, 0, std::ssize(bytes) / info.channels) *
                  info.channels);
  std::vector<float> block(size_t{4096} * info.channels);
  while (const sf_count_t count = sf_read_float(file.get(), block.data(), std::ssize(block)))
    RETURN_IF_ERROR(samples.Append(std::span(block).first(count)));
  return Samples::CheckFrames(samples.frames() - before, PromisedFrames(bytes, info));
}

absl::StatusOr<Dataset> ReadChunked(std::string_view bytes, const SoundChunks& chunks,
                                    const ReadOptions& options, const Warn& warn) {
  if (HoldsMpeg(chunks)) return ReadMpeg(chunks.sound, options, warn);
  RETURN_IF_ERROR(CheckEncoding(chunks));
  bytes = bytes.substr(0, chunks.file_bytes);
  std::string repaired;
  if (!chunks.true_length.empty()) {
    repaired = bytes;
    bytes = repaired.replace(chunks.length_at, chunks.true_length.size(), chunks.true_length);
  }
  Samples samples(bytes.size(), options);
  RETURN_IF_ERROR(Decode(bytes, samples));
  ReadChunkMetadata(chunks, samples.info());
  return std::move(samples).Finish();
}

}  // namespace

bool LooksLikeSound(std::string_view bytes, std::string_view path) {
  // The first bytes of these say too little.
  constexpr std::array kExtensions = {".htk", ".iff", ".8svx", ".sf",  ".ircam", ".paf",
                                      ".pvf", ".avr", ".sds",  ".wve", ".xi"};
  return HasSoundMagic(bytes) || MayBeMpeg(bytes, path) ||
         std::ranges::any_of(kExtensions, [&](std::string_view extension) {
           return absl::EndsWithIgnoreCase(path, extension);
         });
}

absl::StatusOr<Dataset> ReadAudio(std::string_view bytes, std::string_view path,
                                  const ReadOptions& options, const Warn& warn) {
  if (HasSoundMagic(WithoutId3(bytes))) {
    bytes = WithoutId3(bytes);
  } else if (MayBeMpeg(bytes, path)) {
    return ReadMpeg(bytes, options, warn);
  }
  ASSIGN_OR_RETURN(const std::optional<SoundChunks> chunks, ReadChunks(bytes, warn));
  if (chunks) return ReadChunked(bytes, *chunks, options, warn);
  ASSIGN_OR_RETURN(const std::vector<std::string_view> streams, SplitStreams(bytes));
  Samples samples(bytes.size(), options);
  for (const std::string_view stream : streams) RETURN_IF_ERROR(Decode(stream, samples));
  return std::move(samples).Finish();
}

absl::StatusOr<Dataset> AsSound(const Array& samples, int sample_rate) {
  const std::optional<Pcm> pcm = Pcm::Of(samples.dtype());
  if (!pcm) return Dataset{.array = samples, .audio = AudioInfo{sample_rate, SF_FORMAT_FLOAT}};
  const int bytes = SizeOf(samples.dtype());
  ASSIGN_OR_RETURN(const Array scaled, pcm->ToFloats(samples));
  const int encoding = bytes == 1   ? SF_FORMAT_PCM_U8
                       : bytes == 2 ? SF_FORMAT_PCM_16
                                    : SF_FORMAT_PCM_32;
  return Dataset{.array = scaled, .audio = AudioInfo{sample_rate, encoding}};
}

}  // namespace gpulane::client
