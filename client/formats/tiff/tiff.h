// TIFF images, through libtiff.
#pragma once

#include <string_view>

#include "client/formats/image/pixels.h"
#include "client/formats/output_file.h"
#include "client/formats/read_options.h"

namespace gpulane::client {

// In the file's own type: rows by columns, with pages before and channels behind where it has
// several. Odd depths and float16 are expanded, and so is a picture's palette. Thumbnails are left
// out. Samples that are marked as missing become NaN.
absl::StatusOr<Dataset> ReadTiff(std::string_view bytes, const ReadOptions& options,
                                 const Warn& warn);

absl::Status WriteTiff(const Pixels& pixels, OutputFile& file, const Warn& warn);

}  // namespace gpulane::client
