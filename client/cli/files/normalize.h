#pragma once

#include "client/formats/dataset.h"
#include "client/formats/writer.h"

namespace gpulane::cli {

// Scales sound so that its peak is 1, or stretches an image to the range of its depth, alpha aside.
// The output's format says which it is, or else the input's.
absl::StatusOr<client::Dataset> Normalize(client::Dataset dataset, client::Format format);

}  // namespace gpulane::cli
