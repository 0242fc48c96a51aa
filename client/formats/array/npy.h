// NumPy's .npy files.
#pragma once

#include "client/array.h"
#include "client/formats/input_file.h"
#include "client/formats/output_file.h"

namespace gpulane::client {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Versions 1 to 3, in either order and either byte order; float16 is marked to widen. The array may
// share, and alter, `file`.
absl::StatusOr<Array> ReadNpy(const InputFile& file);

absl::Status WriteNpy(const Array& array, OutputFile& file);

}  // namespace gpulane::client
