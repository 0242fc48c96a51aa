// Sound files, through libsndfile.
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
absl::StatusOr<Dataset> ReadAudio(std::string_view bytes, const ReadOptions& options);

// Takes an array as sound. Pcm is scaled to floats from -1 to 1.
absl::StatusOr<Dataset> AsSound(const Array& samples, int sample_rate);

// At the dataset's rate and depth.
absl::Status WriteAudio(const Dataset& dataset, Format format, OutputFile& file, const Warn& warn);

}  // namespace gpulane::client
