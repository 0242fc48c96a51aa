#include "client/formats/sound/sound_metadata.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "base/quote.h"

namespace gpulane::client {
namespace {

using enum ByteOrder;

// The chunks that only describe the encoding or fill space, and those whose tags libsndfile reads.
constexpr auto kPlainChunks = std::to_array<std::string_view>(
    {"fmt ", "fact", "ds64", "PEAK", "peak", "levl", "JUNK", "junk", "PAD ",
     "FLLR", "LIST", "COMM", "FVER", "CHAN", "NAME", "AUTH", "ANNO", "(c) ",
     "APPL", "desc", "chan", "free", "kuki", "pakt", "info"});

constexpr auto kChunkNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"bext", "broadcast metadata and time code"},
    {"cue ", "markers"},
    {"MARK", "markers"},
    {"mark", "markers"},
    {"smpl", "loops"},
    {"INST", "loops"},
    {"id3 ", kTags},
    {"ID3 ", kTags},
});

// Core Audio's numbers for the layouts whose channels are in a WAV's order, and their masks.
constexpr auto kLayouts = std::to_array<std::pair<uint64_t, uint32_t>>({
    {100, 0x4},
    {101, 0x3},
    {102, 0x3},
    {108, 0x33},
    {113, 0x7},
    {115, 0x107},
    {117, 0x37},
    {121, 0x3F},
    {125, 0x13F},
    {126, 0xFF},
    {131, 0x103},
    {132, 0x33},
    {133, 0xB},
    {134, 0x10B},
    {135, 0x3B},
    {136, 0xF},
    {137, 0x10F},
});
// This one is followed by a mask.
constexpr uint64_t kLayoutByMask = 1;

constexpr uint64_t kFlacComments = 4;
constexpr uint64_t kFlacCueSheet = 5;
constexpr uint64_t kFlacPicture = 6;

// Of an AIFF or a CAF.
void ReadLayout(std::string_view layout, AudioInfo& info) {
  const uint64_t number = NumberAt(layout, 0, 2, kBig);
  const auto* known = std::ranges::find(kLayouts, number, [](auto each) { return each.first; });
  if (number == kLayoutByMask) {
    info.speakers = NumberAt(layout, 4, 4, kBig);
  } else if (known != kLayouts.end()) {
    info.speakers = known->second;
  } else {
    info.unkept.emplace_back(kSpeakerPositions);
  }
}

// The encoder's name and a count, and then that many of KEY=value. Each text follows its length.
void ReadFlacComments(std::string_view block, AudioInfo& info) {
  for (size_t at = NumberAt(block, 0, 4, kLittle) + 8; at + 4 < block.size();) {
    const uint64_t length = NumberAt(block, at, 4, kLittle);
    const std::string capitals = absl::AsciiStrToUpper(block.substr(at + 4, length));
    std::string_view comment = capitals;
    if (uint32_t mask = 0; absl::ConsumePrefix(&comment, "WAVEFORMATEXTENSIBLE_CHANNEL_MASK=") &&
                           absl::SimpleHexAtoi(comment, &mask)) {
      info.speakers = mask;
    } else if (!comment.starts_with("ENCODER=") && !comment.starts_with("SOFTWARE=")) {
      info.unkept.emplace_back(kTags);
    }
    at += 4 + length;
  }
}

}  // namespace

void ReadChunkMetadata(const SoundChunks& chunks, AudioInfo& info) {
  if (const std::string_view format = chunks.Find("fmt ");
      NumberAt(format, 0, 2, chunks.order) == 0xFFFE) {
    info.speakers = NumberAt(format, 20, 4, chunks.order);
  }
  for (const auto& [name, content] : chunks.others) {
    if (name == "CHAN" || name == "chan") ReadLayout(content, info);
    if (std::ranges::count(kPlainChunks, name) > 0) continue;
    const auto* known = std::ranges::find(kChunkNames, name, [](auto each) { return each.first; });
    info.unkept.push_back(known != kChunkNames.end() ? std::string(known->second)
                                                     : "chunk " + Quote(name));
  }
}

// A block is a byte with its type and a mark for the last, a length of 3 bytes, and its content.
void ReadFlacMetadata(std::string_view bytes, AudioInfo& info) {
  info.speakers = DefaultSpeakers(info.channels);
  bool last = false;
  for (size_t at = 4; !last && at + 4 <= bytes.size();) {
    const uint64_t type = NumberAt(bytes, at, 1, kBig) % 0x80;
    const std::string_view block = bytes.substr(at + 4, NumberAt(bytes, at + 1, 3, kBig));
    if (type == kFlacComments) ReadFlacComments(block, info);
    if (type == kFlacCueSheet) info.unkept.emplace_back("markers");
    if (type == kFlacPicture) info.unkept.emplace_back("pictures");
    last = NumberAt(bytes, at, 1, kBig) >= 0x80;
    at += 4 + block.size();
  }
}

void ReadLibraryMetadata(SNDFILE* file, AudioInfo& info) {
  const int container = info.format & SF_FORMAT_TYPEMASK;
  info.ambisonic = (container == SF_FORMAT_WAVEX || container == SF_FORMAT_RF64) &&
                   sf_command(file, SFC_WAVEX_GET_AMBISONIC, nullptr, 0) == SF_AMBISONIC_B_FORMAT;
  // Vorbis and Opus have their channels in an order of their own.
  if (container == SF_FORMAT_OGG && info.channels > 2) info.unkept.emplace_back(kSpeakerPositions);
  for (int tag = SF_STR_FIRST; tag <= SF_STR_LAST; ++tag) {
    if (tag != SF_STR_SOFTWARE && sf_get_string(file, tag) != nullptr)
      info.unkept.emplace_back(kTags);
  }
}

std::optional<uint32_t> DefaultSpeakers(int64_t channels) {
  constexpr std::array<uint32_t, 8> kMasks = {0x4, 0x3, 0x7, 0x33, 0x607, 0x60F, 0x70F, 0x63F};
  if (channels < 1 || channels > std::ssize(kMasks)) return std::nullopt;
  return kMasks[channels - 1];
}

}  // namespace gpulane::client
