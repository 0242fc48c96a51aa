// Writing CSV and plain text.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "client/formats/output_file.h"
#include "client/formats/table/table.h"

namespace gpulane::client {

// Appends the shortest text that reads back as the element's own bits and kind.
void AppendElement(const Array& array, int64_t index, std::string& text);

// One line for each element of a 1-D array, and otherwise for each run along the last axis, with a
// blank line between matrices. `names`, if any, go first.
absl::Status WriteText(const Array& array, std::span<const std::string> names, char delimiter,
                       OutputFile& file);

// Arrays of one length, side by side under their names.
absl::Status WriteColumns(std::span<const std::string> names, std::span<const Array> columns,
                          char delimiter, OutputFile& file);

// Every cell as it was read, but that text which a spreadsheet would run gets a leading '.
absl::Status WriteTable(const Table& table, char delimiter, OutputFile& file, const Warn& warn);

// The same, for cells that are at hand.
absl::Status WriteRows(std::span<const std::vector<std::string>> rows, char delimiter,
                       OutputFile& file, const Warn& warn);

}  // namespace gpulane::client
