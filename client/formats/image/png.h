// PNG images, through libpng.
#pragma once

#include <string_view>

#include "client/formats/image/pixels.h"
#include "client/formats/output_file.h"
#include "client/formats/read_options.h"

namespace gpulane::client {

// uint8 or uint16: rows by columns, or by channels too. A palette and depths under 8 are expanded.
absl::StatusOr<Dataset> ReadPng(std::string_view bytes, const ReadOptions& options,
                                const Warn& warn);

absl::Status WritePng(const Pixels& pixels, OutputFile& file);

}  // namespace gpulane::client
