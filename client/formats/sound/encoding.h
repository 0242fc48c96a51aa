// What a file's header says of how its samples are encoded.
#pragma once

#include "absl/status/status.h"
#include "client/formats/sound/chunks.h"

namespace gpulane::client {

// Whether the sound is an MPEG stream in a WAV.
bool HoldsMpeg(const SoundChunks& chunks);

// Refuses, by name, a depth or a compression that libsndfile would misread or take for damage.
absl::Status CheckEncoding(const SoundChunks& chunks);

}  // namespace gpulane::client
