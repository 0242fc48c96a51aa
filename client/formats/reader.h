#pragma once

#include <optional>
#include <string>
#include <variant>

#include "client/formats/array/npz.h"
#include "client/formats/dataset.h"
#include "client/formats/read_options.h"

namespace gpulane::client {

// Text stays a Table, because not all of its columns need be numbers.
using Content = std::variant<Dataset, Table, Npz>;

// Reads a file of any supported kind, which its first bytes tell. "-" is standard input.
absl::StatusOr<Content> ReadContent(const std::string& path, const ReadOptions& options,
                                    const Warn& warn);

// All of it, or one column, channel or array by name or number. A table of one row or column is
// 1-D.
absl::StatusOr<Dataset> ToDataset(const Content& content, const std::optional<std::string>& column,
                                  const Warn& warn);

}  // namespace gpulane::client
