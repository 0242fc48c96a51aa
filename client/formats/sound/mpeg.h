// MP3 and MP2, through libmpg123. libsndfile stops at a length that it has only estimated.
#pragma once

#include <string_view>

#include "client/formats/dataset.h"
#include "client/formats/read_options.h"

namespace gpulane::client {

// Whether `bytes` begin as a frame of layer 2 or 3 does.
bool StartsWithMpegFrame(std::string_view bytes);

// Decodes every frame. Only the length in a Xing or Info frame is a promise.
absl::StatusOr<Dataset> ReadMpeg(std::string_view bytes, const ReadOptions& options,
                                 const Warn& warn);

}  // namespace gpulane::client
