// A step's further arrays, as people type them. Typed numbers, presets and text files are weak, so
// they leave float32 data float32.
#pragma once

#include "client/cli/args/arguments.h"

namespace gpulane::cli {

// One number, which has no axes; numbers with commas between them and semicolons between rows; or a
// file.
absl::StatusOr<Dataset> LoadOperand(const Arguments& arguments, const std::string& text);

// The same or a preset, where one number has one axis. Errors name `flag`.
absl::StatusOr<Dataset> LoadMask(const Arguments& arguments, std::string_view flag,
                                 const std::string& text, std::optional<double> sample_rate);

// Numbers that the client itself reads, as float64. Errors name `flag`, and the `others` that its
// text could have been.
absl::StatusOr<Array> LoadNumbers(const Arguments& arguments, std::string_view flag,
                                  const std::string& text, std::string_view others);

}  // namespace gpulane::cli
