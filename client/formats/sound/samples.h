#pragma once

#include <span>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "client/formats/dataset.h"
#include "client/formats/read_options.h"

namespace gpulane::client {

// Collects what is decoded from one file, so that memory follows what the file holds and not what
// it claims. The file may be several streams, one after another.
class Samples {
 public:
  // `options` outlive it.
  Samples(size_t file_bytes, const ReadOptions& options)
      : file_bytes_(file_bytes), options_(options) {}

  // Comes before a stream's samples. Refuses a stream that is unlike the first.
  absl::Status Begin(const AudioInfo& stream) {
    if (info_.channels == 0) info_ = stream;
    if (stream.sample_rate == info_.sample_rate && stream.channels == info_.channels)
      return absl::OkStatus();
    return InvalidArgument("after ", frames(), " frames it changes from ", info_.channels,
                           " channels at ", info_.sample_rate, " Hz to ", stream.channels, " at ",
                           stream.sample_rate, " Hz; read each part by itself");
  }

  void Reserve(size_t count) { values_.reserve(count); }

  absl::Status Append(std::span<const float> block) {
    values_.insert(values_.end(), block.begin(), block.end());
    if (values_.size() <= file_bytes_) return absl::OkStatus();
    return options_.CheckSize(std::ssize(values_) * SizeOf(v1::DTYPE_FLOAT32));
  }

  int64_t frames() const { return values_.empty() ? 0 : std::ssize(values_) / info_.channels; }

  // Refuses fewer frames than a header has promised.
  static absl::Status CheckFrames(int64_t frames, int64_t promised) {
    if (frames >= promised) return absl::OkStatus();
    return InvalidArgument("the file is cut short or damaged: only ", frames, " of its ", promised,
                           " frames can be read");
  }

  // The first stream's.
  AudioInfo& info() { return info_; }

  Dataset Finish() && {
    const int64_t count = frames();
    values_.resize(count * info_.channels);
    Array array = Array::Of(std::move(values_));
    if (info_.channels > 1) array = array.Reshaped({count, info_.channels});
    return {.array = array, .audio = std::move(info_)};
  }

 private:
  const size_t file_bytes_;
  const ReadOptions& options_;
  AudioInfo info_;
  std::vector<float> values_;
};

}  // namespace gpulane::client
