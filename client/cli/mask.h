#pragma once

#include "client/cli/arguments.h"

namespace gpulane::cli {

// Reads --mask: a preset, numbers with commas between them and semicolons between rows, or a file.
// Typed numbers, presets and text files are weak, so they leave float32 data float32.
absl::StatusOr<client::Dataset> LoadMask(const Arguments& arguments);

}  // namespace gpulane::cli
