#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "base/status_macros.h"
#include "client/formats/sound/audio.h"
#include "client/formats/sound/sound_file.h"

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

absl::StatusOr<int> ChooseContainer(int source_format, Format format, int64_t bytes) {
  const bool huge = bytes > 0xFFFF0000;
  if (format == Format::kFlac) return SF_FORMAT_FLAC;
  if (format == Format::kAiff) {
    if (huge) return InvalidArgument("an AIFF holds under 4 GiB; write .wav or .flac");
    return SF_FORMAT_AIFF;
  }
  if (huge) return SF_FORMAT_RF64;
  return (source_format & SF_FORMAT_TYPEMASK) == SF_FORMAT_WAVEX ? SF_FORMAT_WAVEX : SF_FORMAT_WAV;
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

absl::Status WriteAudio(const Dataset& dataset, Format format, OutputFile& file, const Warn& warn) {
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

  const int source = dataset.audio->format;
  const int encoding = ChooseEncoding(source, format);
  if (encoding == SF_FORMAT_PCM_24 && ChooseEncoding(source, Format::kWav) != encoding)
    warn("FLAC holds 24 bits, which is less than the input has");
  const int bits = BitsOf(encoding);
  const int64_t sample_bytes = encoding == SF_FORMAT_DOUBLE ? 8 : bits == 0 ? 4 : bits / 8;
  ASSIGN_OR_RETURN(const int container,
                   ChooseContainer(source, format, array.count() * sample_bytes));
  SF_INFO info = {.samplerate = dataset.audio->sample_rate,
                  .channels = static_cast<int>(channels),
                  .format = container | encoding};
  ASSIGN_OR_RETURN(SoundFile sound,
                   OpenSound(
                       "cannot write it as sound",
                       [&] { return sf_open_fd(file.descriptor(), SFM_WRITE, &info, SF_FALSE); }));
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
