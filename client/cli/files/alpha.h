#pragma once

#include <optional>

#include "client/formats/dataset.h"

namespace gpulane::cli {

// Takes an image's alpha channel out of it, if it has one, so that a filter leaves that alone.
absl::StatusOr<std::optional<client::Array>> DetachAlpha(client::Dataset& dataset);

// Puts it back behind the filtered `color`. If that changed size, so does alpha, about its centre.
absl::StatusOr<client::Array> AttachAlpha(const client::Array& color, client::Array alpha);

}  // namespace gpulane::cli
