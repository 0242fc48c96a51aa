#include <endian.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <span>
#include <vector>

#include "base/status_macros.h"
#include "client/formats/loss.h"
#include "client/formats/sound/audio.h"
#include "client/formats/sound/sound_file.h"
#include "client/formats/sound/sound_metadata.h"

namespace gpulane::client {
namespace {

// The bits of an integer encoding, or 0 for a float one.
int BitsOf(int encoding) {
  switch (encoding) {
    case SF_FORMAT_FLOAT:
    case SF_FORMAT_DOUBLE: return 0;
    case SF_FORMAT_PCM_S8:
    case SF_FORMAT_PCM_U8: return 8;
    case SF_FORMAT_PCM_24: return 24;
    case SF_FORMAT_PCM_32: return 32;
    default: return 16;
  }
}

// The source's encoding if `format` has it without padding or further loss.
int ChooseEncoding(int source_format, Format format) {
  const bool flac = format == Format::kFlac;
  switch (const int encoding = source_format & SF_FORMAT_SUBMASK) {
    case SF_FORMAT_PCM_S8:
    case SF_FORMAT_PCM_U8: return format == Format::kWav ? SF_FORMAT_PCM_U8 : SF_FORMAT_PCM_S8;
    case SF_FORMAT_PCM_24:
    case SF_FORMAT_ALAC_20:
    case SF_FORMAT_ALAC_24:
    case SF_FORMAT_DWVW_24: return SF_FORMAT_PCM_24;
    case SF_FORMAT_ALAC_32: return flac ? SF_FORMAT_PCM_24 : SF_FORMAT_PCM_32;
    case SF_FORMAT_PCM_32:
    case SF_FORMAT_FLOAT:
    case SF_FORMAT_DOUBLE: return flac ? SF_FORMAT_PCM_24 : encoding;
    case SF_FORMAT_ULAW:
    case SF_FORMAT_ALAW: return flac ? SF_FORMAT_PCM_16 : encoding;
    default: return SF_FORMAT_PCM_16;
  }
}

// Whether a file has to name these speakers, which for mono and stereo it seldom does.
bool NamesSpeakers(const AudioInfo& info) {
  return info.speakers.value_or(0) != 0 &&
         (info.channels > 2 || info.speakers != DefaultSpeakers(info.channels));
}

// The source's, as far as it holds for this many channels.
AudioInfo InfoFor(AudioInfo info, int channels) {
  if (channels == info.channels) return info;
  if (NamesSpeakers(info) || info.ambisonic) info.unkept.emplace_back(kSpeakerPositions);
  info.channels = channels;
  info.speakers.reset();
  info.ambisonic = false;
  return info;
}

absl::StatusOr<int> ChooseContainer(const AudioInfo& info, Format format, bool huge) {
  if (format == Format::kFlac) return SF_FORMAT_FLAC;
  if (format == Format::kAiff) {
    if (huge) return InvalidArgument("an AIFF holds under 4 GiB; write .wav or .flac");
    return SF_FORMAT_AIFF;
  }
  if (huge) return SF_FORMAT_RF64;
  const bool extensible = (info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_WAVEX ||
                          NamesSpeakers(info) || info.ambisonic;
  return extensible ? SF_FORMAT_WAVEX : SF_FORMAT_WAV;
}

// FLAC does not tell the surround speakers of 5.0 and 5.1 at the sides from those behind.
bool FlacImplies(uint32_t speakers, int channels) {
  return speakers == DefaultSpeakers(channels) || (channels == 5 && speakers == 0x37) ||
         (channels == 6 && speakers == 0x3F);
}

// Before any samples. Tells whether the container can name the speakers.
bool DeclareSpeakers(SNDFILE* file, int container, const AudioInfo& info) {
  if (info.ambisonic) {
    return container == SF_FORMAT_WAVEX &&
           sf_command(file, SFC_WAVEX_SET_AMBISONIC, nullptr, SF_AMBISONIC_B_FORMAT) ==
               SF_AMBISONIC_B_FORMAT;
  }
  const uint32_t speakers = info.speakers.value_or(0);
  if (!NamesSpeakers(info)) return true;
  if (container == SF_FORMAT_FLAC) return FlacImplies(speakers, info.channels);
  if (container != SF_FORMAT_AIFF) return true;
  // Core Audio's layout by a mask, with no further descriptions.
  std::array<uint32_t, 3> layout = {htobe32(1 << 16), htobe32(speakers), 0};
  const SF_CHUNK_INFO chunk = {
      .id = "CHAN", .id_size = 4, .datalen = sizeof(layout), .data = layout.data()};
  return sf_set_chunk(file, &chunk) == SF_ERR_NO_ERROR;
}

// Into a closed WAV. libsndfile makes up a mask in place of one that leaves any channel without a
// speaker.
absl::Status WriteChannelMask(const OutputFile& file, int container, const AudioInfo& info) {
  if (container != SF_FORMAT_WAVEX && container != SF_FORMAT_RF64) return absl::OkStatus();
  if (!info.speakers && info.channels <= 2) return absl::OkStatus();
  const uint32_t mask = htole32(info.speakers.value_or(0));
  const off_t offset = container == SF_FORMAT_RF64 ? 76 : 40;
  if (pwrite(file.descriptor(), &mask, sizeof(mask), offset) >= 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot finish the sound file");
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

absl::Status WriteAudio(const Dataset& dataset, Format format, OutputFile& file, const Warn& warn,
                        int64_t max_chunk_bytes) {
  const Array& array = dataset.array;
  if (!dataset.audio)
    return InvalidArgument("the input is not sound, so give its sample rate with --rate");
  const int64_t channels = array.rank() == 2 ? array.shape()[1] : 1;
  const int most = format == Format::kFlac ? 8 : 1024;
  if (array.rank() < 1 || array.rank() > 2 || channels < 1 || channels > most) {
    return InvalidArgument("sound is frames, or frames by up to ", most, " channels, but this is ",
                           array.ToString());
  }
  if (array.dtype() != v1::DTYPE_FLOAT32 && array.dtype() != v1::DTYPE_FLOAT64) {
    return InvalidArgument("sound is floats from -1 to 1, but this is ", NameOf(array.dtype()),
                           "; add --normalize");
  }

  AudioInfo kept = InfoFor(*dataset.audio, static_cast<int>(channels));
  const int source = kept.format;
  const int encoding = ChooseEncoding(source, format);
  if (encoding == SF_FORMAT_PCM_24 && ChooseEncoding(source, Format::kWav) != encoding)
    warn("FLAC holds 24 bits, which is less than the input has");
  const int bits = BitsOf(encoding);
  const int64_t sample_bytes = encoding == SF_FORMAT_DOUBLE ? 8 : bits == 0 ? 4 : bits / 8;
  ASSIGN_OR_RETURN(const int container,
                   ChooseContainer(kept, format, array.count() * sample_bytes > max_chunk_bytes));
  SF_INFO info = {
      .samplerate = kept.sample_rate, .channels = kept.channels, .format = container | encoding};
  ASSIGN_OR_RETURN(SoundFile sound,
                   OpenSound(
                       "cannot write it as sound",
                       [&] { return sf_open_fd(file.descriptor(), SFM_WRITE, &info, SF_FALSE); }));
  // That chunk holds the time of day, and the same input should give the same file. An RF64 has
  // none, and asking for none adds one.
  if (container != SF_FORMAT_RF64)
    sf_command(sound.get(), SFC_SET_ADD_PEAK_CHUNK, nullptr, SF_FALSE);
  if (!DeclareSpeakers(sound.get(), container, kept)) kept.unkept.emplace_back(kSpeakerPositions);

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
  RETURN_IF_ERROR(WriteChannelMask(file, container, kept));
  WarnOfLoss(kept.unkept, warn);
  if (undefined > 0)
    warn(absl::StrCat(undefined, " samples are NaN", bits > 0 ? ", and became silence" : ""));
  if (clipped > 0)
    warn(absl::StrCat(clipped, bits > 0 ? " samples were clipped" : " samples are past full scale",
                      "; --normalize avoids that"));
  return absl::OkStatus();
}

}  // namespace gpulane::client
