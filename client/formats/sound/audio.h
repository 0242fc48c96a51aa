// Sound files, through libsndfile and libmpg123.
#pragma once

#include <string_view>

#include "client/formats/dataset.h"
#include "client/formats/format.h"
#include "client/formats/output_file.h"
#include "client/formats/read_options.h"

namespace gpulane::client {

// By its first bytes, or for the rarer formats by its name.
bool LooksLikeSound(std::string_view bytes, std::string_view path);

// float32 from -1 to 1: frames, or frames by channels.
absl::StatusOr<Dataset> ReadAudio(std::string_view bytes, std::string_view path,
                                  const ReadOptions& options, const Warn& warn);

// Takes an array as sound. Pcm is scaled to floats from -1 to 1.
absl::StatusOr<Dataset> AsSound(const Array& samples, int sample_rate);

// The bytes of sound that a WAV or an AIFF holds, with room for its header.
inline constexpr int64_t kMaxChunkBytes = 0xFFFF0000;

// At the dataset's rate and depth, and for its speakers. A WAV of more than `max_chunk_bytes` is
// written as RF64.
absl::Status WriteAudio(const Dataset& dataset, Format format, OutputFile& file, const Warn& warn,
                        int64_t max_chunk_bytes = kMaxChunkBytes);

}  // namespace gpulane::client
