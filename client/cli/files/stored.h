// Stored arrays on the command line, where each is written @HANDLE.
#pragma once

#include <optional>
#include <string>

#include "client/cli/args/arguments.h"

namespace gpulane::cli {

// What -o is to leave the results on the device.
inline constexpr std::string_view kToStore = "@";

// The handle, if `text` is one and not the name of a file.
std::optional<std::string> HandleIn(std::string_view text);

// With its elements, or with only its handle, type and shape.
absl::StatusOr<Dataset> FetchStored(const Arguments& arguments, const std::string& handle);
absl::StatusOr<Dataset> DescribeStored(const Arguments& arguments, const std::string& handle);

// gpulane arrays put, list and delete.
absl::Status PutArray(const Arguments& arguments, const Array& array);
absl::Status ListArrays(const Arguments& arguments);
absl::Status DeleteArrays(const Arguments& arguments);

}  // namespace gpulane::cli
