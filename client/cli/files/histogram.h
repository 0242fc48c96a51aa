// A histogram as text: bars on a terminal, and elsewhere a table.
#pragma once

#include <span>

#include "client/cli/args/arguments.h"
#include "client/formats/writer.h"

namespace gpulane::cli {

// Whether these are the two results of a histogram step, under their own names.
bool IsHistogram(std::span<const NamedArray> results);

absl::Status WriteHistogram(const Arguments& arguments, const Array& counts, const Array& edges,
                            Writer& writer);

}  // namespace gpulane::cli
