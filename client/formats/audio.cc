#include "client/formats/audio.h"

#include <sndfile.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "client/formats/elements.h"
#include "client/formats/pcm.h"

namespace gpulane::client {
namespace {

using SoundFile = std::unique_ptr<SNDFILE, decltype([](SNDFILE* file) { sf_close(file); })>;

// Tags may follow the samples.
constexpr size_t kMaxTrailer = 512;

// Lets libsndfile read from memory.
struct MemoryReader {
  std::string_view bytes;
  sf_count_t position = 0;

  static MemoryReader& Of(void* reader) { return *static_cast<MemoryReader*>(reader); }

  static SF_VIRTUAL_IO Callbacks() {
    return {
        .get_filelen = [](void* self) -> sf_count_t { return std::ssize(Of(self).bytes); },
        .seek = [](sf_count_t offset, int whence, void* self) -> sf_count_t {
          auto& [bytes, position] = Of(self);
          const sf_count_t size = std::ssize(bytes);
          const sf_count_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? position : size;
          return position = base + std::clamp(offset, -base, size - base);
        },
        .read = [](void* to, sf_count_t count, void* self) -> sf_count_t {
          auto& [bytes, position] = Of(self);
          const auto copied =
              static_cast<sf_count_t>(bytes.copy(static_cast<char*>(to), count, position));
          position += copied;
          return copied;
        },
        .tell = [](void* self) -> sf_count_t { return Of(self).position; },
    };
  }
};

// libsndfile reads what there is of a truncated file, and says so only in its log.
absl::Status CheckWhole(SNDFILE* file) {
  // Programs that write to a pipe cannot know the length, and put about 2^31 or 2^32.
  const auto is_placeholder = [](uint64_t size) { return (size & 0x7FFF0000) == 0x7FFF0000; };
  std::array<char, 4096> log = {};
  sf_command(file, SFC_GET_LOG_INFO, log.data(), log.size());
  for (const std::string_view line : absl::StrSplit(log.data(), '\n')) {
    const std::vector<std::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" :()"), absl::SkipEmpty());
    uint64_t promised = 0;
    uint64_t present = 0;
    if (words.size() == 5 && (words[0] == "data" || words[0] == "SSND") && words[2] == "should" &&
        absl::SimpleAtoi(words[1], &promised) && absl::SimpleAtoi(words[4], &present) &&
        promised > present && !is_placeholder(promised)) {
      return InvalidArgument("the file is cut short: its header promises ", promised,
                             " bytes of sound, and ", present, " follow");
    }
  }
  return absl::OkStatus();
}

// The bits of an integer encoding, or 0 for a float one.
int BitsOf(int encoding) {
  switch (encoding) {
    case SF_FORMAT_FLOAT:
    case SF_FORMAT_DOUBLE: return 0;
    case SF_FORMAT_PCM_U8: return 8;
    case SF_FORMAT_PCM_24: return 24;
    case SF_FORMAT_PCM_32: return 32;
    default: return 16;
  }
}

// The source's encoding if WAV has it without padding or further loss.
int ChooseEncoding(int source_format) {
  switch (const int encoding = source_format & SF_FORMAT_SUBMASK) {
    case SF_FORMAT_PCM_S8: return SF_FORMAT_PCM_U8;
    case SF_FORMAT_PCM_U8:
    case SF_FORMAT_PCM_24:
    case SF_FORMAT_PCM_32:
    case SF_FORMAT_FLOAT:
    case SF_FORMAT_DOUBLE:
    case SF_FORMAT_ULAW:
    case SF_FORMAT_ALAW: return encoding;
    default: return SF_FORMAT_PCM_16;
  }
}

// Rounds here because libsndfile's own scale differs between reading and writing. Gives how many
// samples it wrote.
sf_count_t WriteSamples(SNDFILE* file, std::span<const double> samples, int bits,
                        int64_t& clipped) {
  if (bits == 0) {
    clipped += std::ranges::count_if(samples, [](double sample) { return std::abs(sample) > 1; });
    return sf_write_double(file, samples.data(), std::ssize(samples));
  }
  const double limit = std::ldexp(1.0, bits - 1);
  std::vector<int32_t> levels(samples.size());
  std::ranges::transform(samples, levels.begin(), [&](double sample) {
    const double level = std::rint(sample * limit);
    // Exactly 1 loses one step, which is no clipping to speak of.
    clipped += std::abs(level) > limit ? 1 : 0;
    return static_cast<int32_t>(
        std::isnan(level) ? 0 : std::clamp(level, -limit, limit - 1) * (0x1p31 / limit));
  });
  return sf_write_int(file, levels.data(), std::ssize(levels));
}

}  // namespace

absl::StatusOr<Dataset> ReadAudio(std::string_view bytes) {
  MemoryReader reader{bytes};
  SF_VIRTUAL_IO callbacks = MemoryReader::Callbacks();
  SF_INFO info = {};
  const SoundFile file(sf_open_virtual(&callbacks, SFM_READ, &info, &reader));
  if (!file) return InvalidArgument("cannot read it as sound: ", sf_strerror(nullptr));
  RETURN_IF_ERROR(CheckWhole(file.get()));

  // Read in blocks, so that memory follows what the file holds and not what it claims.
  std::vector<float> samples;
  samples.reserve(std::min(std::ssize(bytes) / info.channels, info.frames) * info.channels);
  std::vector<float> block(size_t{4096} * info.channels);
  while (const sf_count_t count = sf_read_float(file.get(), block.data(), std::ssize(block))) {
    samples.insert(samples.end(), block.begin(), block.begin() + count);
  }
  const int64_t frames = std::ssize(samples) / info.channels;
  if (frames < info.frames && info.frames != SF_COUNT_MAX) {
    return InvalidArgument("the file is cut short or damaged: only ", frames, " of its ",
                           info.frames, " frames can be read");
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

absl::Status WriteWav(const Dataset& dataset, OutputFile& file, const Warn& warn) {
  const Array& array = dataset.array;
  if (!dataset.audio)
    return InvalidArgument("the input is not sound, so give its sample rate with --rate");
  const int64_t channels = array.rank() == 2 ? array.shape()[1] : 1;
  if (array.rank() < 1 || array.rank() > 2 || channels < 1 || channels > 1024) {
    return InvalidArgument("sound is frames, or frames by up to 1024 channels, but this is ",
                           array.ToString());
  }
  if (array.dtype() != v1::DTYPE_FLOAT32 && array.dtype() != v1::DTYPE_FLOAT64) {
    return InvalidArgument("sound is floats from -1 to 1, but this is ", NameOf(array.dtype()),
                           "; add --normalize");
  }

  const int encoding = ChooseEncoding(dataset.audio->format);
  const int bits = BitsOf(encoding);
  const int64_t sample_bytes = encoding == SF_FORMAT_DOUBLE ? 8 : bits == 0 ? 4 : bits / 8;
  const bool extensible = (dataset.audio->format & SF_FORMAT_TYPEMASK) == SF_FORMAT_WAVEX;
  const int container = array.count() * sample_bytes > 0xFFFF0000 ? SF_FORMAT_RF64
                        : extensible                              ? SF_FORMAT_WAVEX
                                                                  : SF_FORMAT_WAV;
  SF_INFO info = {.samplerate = dataset.audio->sample_rate,
                  .channels = static_cast<int>(channels),
                  .format = container | encoding};
  SoundFile sound(sf_open_fd(file.descriptor(), SFM_WRITE, &info, SF_FALSE));
  if (!sound) return InvalidArgument("cannot write it as sound: ", sf_strerror(nullptr));
  // That chunk holds the time of day, and the same input should give the same file.
  sf_command(sound.get(), SFC_SET_ADD_PEAK_CHUNK, nullptr, SF_FALSE);

  int64_t clipped = 0;
  int64_t undefined = 0;
  std::vector<double> block;
  for (int64_t first = 0; first < array.count(); first += std::ssize(block)) {
    Dispatch(array.dtype(), [&]<typename T>() {
      const auto samples =
          array.elements<T>().subspan(first, std::min(4096 * channels, array.count() - first));
      block.assign(samples.begin(), samples.end());
    });

    undefined += std::ranges::count_if(block, [](double sample) { return std::isnan(sample); });
    if (WriteSamples(sound.get(), block, bits, clipped) != std::ssize(block)) {
      return absl::DataLossError(absl::StrCat("cannot write: ", sf_strerror(sound.get())));
    }
  }
  if (sf_close(sound.release()) != 0) return absl::DataLossError("cannot finish the sound file");
  if (undefined > 0)
    warn(absl::StrCat(undefined, " samples are NaN", bits > 0 ? ", and became silence" : ""));
  if (clipped > 0)
    warn(absl::StrCat(clipped, bits > 0 ? " samples were clipped" : " samples are past full scale",
                      "; --normalize avoids that"));
  return absl::OkStatus();
}

}  // namespace gpulane::client
