// A step's further arrays, as people type them. Typed numbers, presets and text files are weak, so
// they leave float32 data float32.
#pragma once

#include "client/cli/args/arguments.h"

namespace gpulane::cli {

// One number, which has no axes; numbers with commas between them and semicolons between rows; or a
// file.
absl::StatusOr<Dataset> LoadOperand(const Arguments& arguments, const std::string& text);

// The same or a preset, where one number has one axis.
absl::StatusOr<Dataset> LoadMask(const Arguments& arguments, const std::string& text,
                                 std::optional<int> sample_rate);

}  // namespace gpulane::cli
