// Sound files, through libsndfile.
#pragma once

#include <string_view>

#include "client/formats/dataset.h"
#include "client/formats/output_file.h"

namespace gpulane::client {

// float32 from -1 to 1: frames, or frames by channels.
absl::StatusOr<Dataset> ReadAudio(std::string_view bytes);

// Takes an array as sound. Pcm is scaled to floats from -1 to 1.
absl::StatusOr<Dataset> AsSound(const Array& samples, int sample_rate);

// Writes a WAV file at the dataset's rate and depth.
absl::Status WriteWav(const Dataset& dataset, OutputFile& file, const Warn& warn);

}  // namespace gpulane::client
