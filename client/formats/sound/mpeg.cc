#include "client/formats/sound/mpeg.h"

#include <mpg123.h>
#include <sndfile.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>

#include "base/status_macros.h"
#include "client/formats/sound/samples.h"
#include "client/formats/sound/sound_metadata.h"

namespace gpulane::client {
namespace {

constexpr size_t kFeedBytes = 1 << 16;
// Other data, such as a picture in a tag, may happen to look like fewer frames in a row.
constexpr int kFramesOfAStream = 3;

struct DecoderDeleter {
  void operator()(mpg123_handle* decoder) const { mpg123_delete(decoder); }
};
using Decoder = std::unique_ptr<mpg123_handle, DecoderDeleter>;

// It passes over anything before its first frame, and then stops at anything but frames and tags.
absl::StatusOr<Decoder> OpenDecoder() {
  Decoder decoder(mpg123_new(nullptr, nullptr));
  mpg123_handle* handle = decoder.get();
  if (handle == nullptr ||
      mpg123_param2(handle, MPG123_FLAGS, MPG123_QUIET | MPG123_GAPLESS | MPG123_NO_RESYNC, 0) !=
          MPG123_OK ||
      mpg123_param2(handle, MPG123_RESYNC_LIMIT, -1, 0) != MPG123_OK ||
      mpg123_format_none(handle) != MPG123_OK ||
      mpg123_format2(handle, 0, MPG123_MONO | MPG123_STEREO, MPG123_ENC_FLOAT_32) != MPG123_OK ||
      mpg123_open_feed(handle) != MPG123_OK) {
    return absl::ResourceExhaustedError("cannot start libmpg123");
  }
  return decoder;
}

AudioInfo FormatOf(mpg123_handle* decoder) {
  long rate = 0;
  int channels = 0;
  mpg123_getformat(decoder, &rate, &channels, nullptr);
  return {.sample_rate = static_cast<int>(rate),
          .format = SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III,
          .channels = channels};
}

bool HasTags(mpg123_handle* decoder) {
  mpg123_id3v1* v1 = nullptr;
  mpg123_id3v2* v2 = nullptr;
  if (mpg123_id3(decoder, &v1, &v2) != MPG123_OK) return false;
  return v1 != nullptr || (v2 != nullptr && (v2->title != nullptr || v2->artist != nullptr ||
                                             v2->album != nullptr || v2->comment != nullptr));
}

// Frames that follow each other without damage.
struct Run {
  int frames = 0;
  // Where its last frame ends, or else how far it was looked for.
  size_t end = 0;
  // The frames of samples that its Xing or Info frame tells of.
  int64_t promised = 0;
};

// Of the first run in `bytes`. Its samples are dropped if `samples` is null.
absl::StatusOr<Run> DecodeRun(std::string_view bytes, int max_frames, Samples* samples) {
  ASSIGN_OR_RETURN(const Decoder owner, OpenDecoder());
  mpg123_handle* decoder = owner.get();
  Run run;
  for (std::string_view unfed = bytes; run.frames < max_frames;) {
    unsigned char* decoded = nullptr;
    size_t size = 0;
    const int outcome = mpg123_decode_frame64(decoder, nullptr, &decoded, &size);
    if (outcome == MPG123_NEED_MORE && !unfed.empty()) {
      const std::string_view block = unfed.substr(0, kFeedBytes);
      if (mpg123_feed(decoder, reinterpret_cast<const uint8_t*>(block.data()), block.size()) !=
          MPG123_OK)
        return absl::ResourceExhaustedError(mpg123_strerror(decoder));
      unfed.remove_prefix(block.size());
    } else if (outcome == MPG123_NEW_FORMAT) {
      // With no size to estimate from, the length is the promised one or none.
      mpg123_set_filesize64(decoder, -1);
      run.promised = std::max<int64_t>(mpg123_length64(decoder), 0);
      if (samples != nullptr) RETURN_IF_ERROR(samples->Begin(FormatOf(decoder)));
    } else if (outcome == MPG123_OK) {
      ++run.frames;
      run.end = mpg123_tell_stream64(decoder);
      if (samples == nullptr) continue;
      RETURN_IF_ERROR(samples->Append({reinterpret_cast<float*>(decoded), size / sizeof(float)}));
    } else {
      if (run.frames == 0)
        run.end = outcome == MPG123_NEED_MORE ? bytes.size() : mpg123_tell_stream64(decoder);
      break;
    }
  }
  if (samples != nullptr && HasTags(decoder)) samples->info().unkept.emplace_back(kTags);
  run.end = std::clamp<size_t>(run.end, 1, bytes.size());
  return run;
}

}  // namespace

bool StartsWithMpegFrame(std::string_view bytes) {
  if (bytes.size() < 2 || bytes[0] != '\xFF') return false;
  const int sync_and_layer = bytes[1] & 0xE6;
  return sync_and_layer == 0xE2 || sync_and_layer == 0xE4;
}

absl::StatusOr<Dataset> ReadMpeg(std::string_view bytes, const ReadOptions& options,
                                 const Warn& warn) {
  Samples samples(bytes.size(), options);
  int64_t promised = 0;
  std::optional<int64_t> damage;
  bool cut = false;
  for (std::string_view rest = bytes; !rest.empty();) {
    ASSIGN_OR_RETURN(Run run, DecodeRun(rest, kFramesOfAStream, nullptr));
    const bool first = samples.info().channels == 0;
    const bool whole_file =
        first && (run.promised > 0 || (run.frames > 0 && run.end == rest.size()));
    if (run.frames == kFramesOfAStream || whole_file) {
      if (!first && !damage) damage = samples.frames();
      ASSIGN_OR_RETURN(run, DecodeRun(rest, std::numeric_limits<int>::max(), &samples));
      promised += run.promised;
      cut = StartsWithMpegFrame(rest.substr(run.end));
    }
    rest.remove_prefix(run.end);
  }
  if (samples.info().channels == 0)
    return InvalidArgument("cannot read it as sound: it has no frames of MP3, or is cut short");
  RETURN_IF_ERROR(Samples::CheckFrames(samples.frames(), promised));
  if (damage)
    warn(absl::StrCat("it is damaged after ", *damage, " frames, where some sound may be missing"));
  if (cut) warn("it is cut short within its last block of sound, which is left out");
  return std::move(samples).Finish();
}

}  // namespace gpulane::client
