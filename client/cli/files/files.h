// The command line's input and output, with its flags applied. Errors name the file.
#pragma once

#include <string>

#include "client/cli/args/arguments.h"
#include "client/formats/reader.h"
#include "client/formats/writer.h"

namespace gpulane::cli {

// What messages call them.
std::string InputName(const std::string& path);
std::string OutputName(const std::string& path);

absl::StatusOr<Content> ReadInput(const Arguments& arguments);

// All of `content`, or one `column`, after --rate and --dtype.
absl::StatusOr<Dataset> SelectInput(const Arguments& arguments, const Content& content,
                                    const std::optional<std::string>& column);

// Both of those, with --column.
absl::StatusOr<Dataset> LoadInput(const Arguments& arguments);

// The same, except that a stored array that needs no change stays where it is.
absl::StatusOr<Dataset> LoadOrRefer(const Arguments& arguments);

// A second file or stored array, such as a mask, to which only --delimiter, --decimal and
// --max-unpacked apply. It is read once.
absl::StatusOr<Dataset> LoadOther(const Arguments& arguments, const std::string& path);

// Opens -o.
absl::StatusOr<Writer> OpenOutput(const Arguments& arguments);

// The format that it would have.
absl::StatusOr<Format> OutputFormat(const Arguments& arguments);

// Applies --normalize.
absl::StatusOr<Dataset> PrepareOutput(const Arguments& arguments, Dataset dataset, Format format);

absl::Status WriteOutput(const Arguments& arguments, const Dataset& dataset, Writer& writer);

}  // namespace gpulane::cli
