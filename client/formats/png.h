// PNG images, through libpng.
#pragma once

#include <string_view>

#include "client/formats/dataset.h"
#include "client/formats/output_file.h"

namespace gpulane::client {

// uint8 or uint16: rows by columns, or by channels too. A palette and depths under 8 are expanded.
absl::StatusOr<Dataset> ReadPng(std::string_view bytes, const Warn& warn);

// The bits of each sample that WritePng() will write: the source image's, or else 16 for uint16
// and 8 for the rest.
int PngDepth(const Dataset& dataset);

// Rounds and saturates; bool is black and white.
absl::Status WritePng(const Dataset& dataset, OutputFile& file, const Warn& warn);

}  // namespace gpulane::client
