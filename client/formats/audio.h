// Sound files, through libsndfile.
#pragma once

#include <string_view>

#include "client/formats/dataset.h"
#include "client/formats/output_file.h"

namespace gpulane::client {

// float32 from -1 to 1: frames, or frames by channels.
absl::StatusOr<Dataset> ReadAudio(std::string_view bytes);

// Writes a WAV file at the dataset's rate and depth. Without a depth, int16 and int32 arrays are
// written as PCM and float arrays as floats.
absl::Status WriteWav(const Dataset& dataset, OutputFile& file, const Warn& warn);

}  // namespace gpulane::client
