// The layout of a WAV, RF64, W64, AIFF, CAF or AU file. libsndfile trusts the length in such a
// header, and tells little of the rest.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/formats/dataset.h"

namespace gpulane::client {

enum class ByteOrder : uint8_t { kLittle, kBig };

// The number in `width` bytes from `at` on, or 0 if those are not all there.
uint64_t NumberAt(std::string_view bytes, size_t at, size_t width, ByteOrder order);

// Its views are parts of the file.
struct SoundChunks {
  struct Chunk {
    std::string_view name;
    std::string_view content;
  };

  // The content of the first with this name, or nothing.
  std::string_view Find(std::string_view name) const;

  ByteOrder order = ByteOrder::kLittle;
  // All but the sound's own.
  std::vector<Chunk> others;
  // All of the sound, whatever the header says.
  std::string_view sound;
  // What libsndfile needs to read just that: how much of the file, and if the header's length is
  // wrong, these bytes in place of those at `length_at`.
  size_t file_bytes = 0;
  size_t length_at = 0;
  std::string true_length;
};

// Nothing for other formats, or if no sound can be found. Refuses a file that is cut short, and
// warns of one that holds more than its header says.
absl::StatusOr<std::optional<SoundChunks>> ReadChunks(std::string_view bytes, const Warn& warn);

}  // namespace gpulane::client
