// Finding the streams of sound in a file, of which libsndfile reads only the first.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gpulane::client {

bool StartsWithId3(std::string_view bytes);

// What follows any ID3 tags at the start.
std::string_view WithoutId3(std::string_view bytes);

// The streams of an Ogg or a FLAC that has several, one after another. Any other file is one.
// Refuses an Ogg that is cut short.
absl::StatusOr<std::vector<std::string_view>> SplitStreams(std::string_view bytes);

}  // namespace gpulane::client
