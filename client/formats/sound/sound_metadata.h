// What a sound file says of itself beyond its samples.
#pragma once

#include <sndfile.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "client/formats/dataset.h"
#include "client/formats/sound/chunks.h"

namespace gpulane::client {

// What warnings call these.
inline constexpr const char* kSpeakerPositions = "speaker positions";
inline constexpr const char* kTags = "tags";

// Each adds to `info`, which has the file's format and channels.
void ReadChunkMetadata(const SoundChunks& chunks, AudioInfo& info);
void ReadFlacMetadata(std::string_view bytes, AudioInfo& info);
void ReadLibraryMetadata(SNDFILE* file, AudioInfo& info);

// The speakers of a FLAC that names none, which up to stereo are those of any file.
std::optional<uint32_t> DefaultSpeakers(int64_t channels);

}  // namespace gpulane::client
