// JPEG images, through libjpeg-turbo.
#pragma once

#include <string_view>

#include "client/formats/image/pixels.h"
#include "client/formats/output_file.h"
#include "client/formats/read_options.h"

namespace gpulane::client {

// Grey or RGB: uint8, or uint16 for the rare file of more than 8 bits.
absl::StatusOr<Dataset> ReadJpeg(std::string_view bytes, const ReadOptions& options,
                                 const Warn& warn);

absl::Status WriteJpeg(const Pixels& pixels, OutputFile& file);

}  // namespace gpulane::client
