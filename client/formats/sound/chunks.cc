#include "client/formats/sound/chunks.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/string_view.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

using namespace std::string_view_literals;
using enum ByteOrder;

constexpr uint64_t kFourGiB = uint64_t{1} << 32;
constexpr uint64_t kAuHeaderBytes = 24;
constexpr size_t kMaxPadding = 1 << 16;
constexpr size_t kMaxTagBytes = 1 << 20;
constexpr size_t kId3v1Bytes = 128;

// A chunk is a name, a length, and that many bytes. Most containers are one chunk around the rest.
struct Container {
  std::string_view magic;
  ByteOrder order;
  size_t first_chunk = 12;
  size_t name_bytes = 4;
  size_t length_bytes = 4;
  size_t alignment = 2;
  bool length_counts_header = false;

  size_t header_bytes() const { return name_bytes + length_bytes; }
};

constexpr auto kContainers = std::to_array<Container>({
    {"RIFF", kLittle},
    {"RIFX", kBig},
    {"RF64", kLittle},
    {"FORM", kBig},
    {"riff", kLittle, 40, 16, 8, 8, true},
    {"caff", kBig, 8, 4, 8, 1},
    // AU has a fixed header, and no chunks.
    {".snd", kBig},
    {"dns.", kLittle},
});

// Where the sound starts, and where the header has its length.
struct Extent {
  size_t start = 0;
  size_t length_at = 0;
  size_t length_bytes = 4;
  // What that length counts besides the sound.
  uint64_t overhead = 0;
};

// A program that writes to a pipe cannot know the length, and puts one that is near these.
bool IsPlaceholder(uint64_t length) {
  constexpr std::array<uint64_t, 4> kUsual = {2'000'000'000, 0x7F000000, kFourGiB / 2, kFourGiB};
  return length >= uint64_t{1} << 62 || std::ranges::any_of(kUsual, [&](uint64_t usual) {
           return std::max(length, usual) - std::min(length, usual) <= 1 << 16;
         });
}

// Taggers append these to files of any format, and some programs fill up the last block.
bool IsTrailer(std::string_view rest) {
  return (rest.starts_with("TAG") && rest.size() == kId3v1Bytes) || rest.starts_with("APETAGEX") ||
         rest.starts_with("LIST") || rest.starts_with("ID3\2\0"sv) ||
         rest.starts_with("ID3\3\0"sv) || rest.starts_with("ID3\4\0"sv) ||
         (rest.size() <= kMaxPadding && rest.find_first_not_of('\0') == std::string_view::npos);
}

class ChunkReader {
 public:
  ChunkReader(std::string_view bytes, const Container& container)
      : bytes_(bytes), container_(container), chunks_{.order = container.order} {}

  absl::StatusOr<std::optional<SoundChunks>> Read(const Warn& warn) && {
    const std::optional<Extent> extent = FindSound();
    if (!extent) return std::nullopt;
    if (extent->start > bytes_.size()) return InvalidArgument("the file is cut short");
    const uint64_t length = Number(extent->length_at, extent->length_bytes);
    ASSIGN_OR_RETURN(const uint64_t size, MeasureSound(*extent, length, warn));
    const size_t end = extent->start + size;
    for (size_t at = Aligned(end); IsChunk(at, bytes_.size());) at = Keep(at);

    chunks_.sound = bytes_.substr(extent->start, size);
    // libsndfile would take whatever follows the sound of a W64 for more of it.
    chunks_.file_bytes = container_.magic == "riff" ? end : bytes_.size();
    chunks_.length_at = extent->length_at;
    if (const uint64_t true_length = size + extent->overhead; true_length != length) {
      for (size_t i = 0; i < extent->length_bytes; ++i)
        chunks_.true_length += static_cast<char>(true_length >> 8 * i);
      if (container_.order == kBig) std::ranges::reverse(chunks_.true_length);
    }
    return std::move(chunks_);
  }

 private:
  uint64_t Number(size_t at, size_t width) const {
    return NumberAt(bytes_, at, width, container_.order);
  }

  // These take the offset of a chunk.
  std::string_view Name(size_t at) const { return absl::ClippedSubstr(bytes_, at, 4); }

  uint64_t ContentBytes(size_t at) const {
    const uint64_t length = Number(at + container_.name_bytes, container_.length_bytes);
    return container_.length_counts_header ? length - container_.header_bytes() : length;
  }

  bool IsChunk(size_t at, uint64_t limit) const {
    const size_t start = at + container_.header_bytes();
    return start <= std::min<uint64_t>(limit, bytes_.size()) &&
           std::ranges::all_of(Name(at), absl::ascii_isprint) && ContentBytes(at) <= limit - start;
  }

  size_t EndOf(size_t at) const { return at + container_.header_bytes() + ContentBytes(at); }

  // Where the chunk behind one that ends at `end` starts. Some programs leave out the padding.
  size_t Aligned(size_t end) const {
    if (Name(end) == "data" || IsChunk(end, bytes_.size())) return end;
    return (end + container_.alignment - 1) / container_.alignment * container_.alignment;
  }

  // Gives the next.
  size_t Keep(size_t at) {
    chunks_.others.push_back(
        {Name(at), bytes_.substr(at + container_.header_bytes(), ContentBytes(at))});
    return Aligned(EndOf(at));
  }

  std::optional<Extent> FindSound() {
    if (container_.magic == ".snd" || container_.magic == "dns.")
      return Extent{.start = std::max(Number(4, 4), kAuHeaderBytes), .length_at = 8};
    size_t at = container_.first_chunk;
    for (; Name(at) != "data" && Name(at) != "SSND"; at = Keep(at)) {
      const size_t start = at + container_.header_bytes();
      if (start > bytes_.size() || ContentBytes(at) > bytes_.size() - start) return std::nullopt;
    }
    const size_t content = at + container_.header_bytes();
    if (const std::string_view sizes = chunks_.Find("ds64");
        container_.magic == "RF64" && sizes.size() >= 16)
      return Extent{content, static_cast<size_t>(sizes.data() - bytes_.data()) + 8, 8};
    // An AIFF has an offset and a block size before its sound, and a CAF a count of edits.
    const uint64_t prefix = Name(at) == "SSND"           ? 8 + Number(content, 4)
                            : container_.magic == "caff" ? 4
                                                         : 0;
    return Extent{content + prefix, at + container_.name_bytes, container_.length_bytes,
                  prefix + (container_.length_counts_header ? container_.header_bytes() : 0)};
  }

  // Where a RIFF or an AIFF says that it ends. Otherwise 0.
  uint64_t PromisedEnd() const {
    const bool tells = container_.magic.starts_with("RIF") || container_.magic == "FORM";
    return tells && !IsPlaceholder(Number(4, 4)) ? 8 + Number(4, 4) : 0;
  }

  // Whether what follows `end` is no sound.
  bool SoundEndsAt(size_t end) const {
    size_t at = Aligned(end);
    if (IsChunk(at, PromisedEnd()) || IsTrailer(bytes_.substr(end))) return true;
    while (IsChunk(at, bytes_.size())) at = Aligned(EndOf(at));
    const std::string_view rest = absl::ClippedSubstr(bytes_, at);
    return IsTrailer(rest) || rest.size() < container_.header_bytes();
  }

  // Where the tags that end the file begin, at `start` or later. With none, the file's end.
  size_t StartOfTags(size_t start) const {
    size_t end = bytes_.size();
    if (end - start >= kId3v1Bytes && bytes_.substr(end - kId3v1Bytes).starts_with("TAG"))
      end -= kId3v1Bytes;
    const size_t least = std::max(start, end - std::min(end, kMaxTagBytes));
    for (size_t at = end; at-- > least;) {
      const bool tags = Name(at) == "LIST" || Name(at) == "id3 " || Name(at) == "ID3 ";
      if (tags && IsChunk(at, end) && end - EndOf(at) < container_.alignment) end = at;
    }
    return end;
  }

  // How many bytes of sound there are, if the header has this length.
  absl::StatusOr<uint64_t> MeasureSound(const Extent& extent, uint64_t length,
                                        const Warn& warn) const {
    const uint64_t promised = length - std::min(length, extent.overhead);
    const uint64_t present = bytes_.size() - extent.start;
    const bool open = IsPlaceholder(length);
    if (promised > present && !open) {
      return InvalidArgument("the file is cut short: its header promises ", promised,
                             " bytes of sound, and ", present, " follow");
    }
    if (promised <= present) {
      const size_t end = extent.start + promised;
      if (Name(end) == container_.magic || Name(Aligned(end)) == container_.magic)
        return InvalidArgument("it is several sound files joined into one; read each by itself");
      // Zeros straight behind the header are silence, and no padding.
      const bool silence = promised == 0 && Name(end).starts_with('\0');
      if (!silence && SoundEndsAt(end)) return promised;
    }
    if (extent.length_bytes == 4 && present + extent.overhead >= kFourGiB) {
      return InvalidArgument("it has ", present, " bytes of sound, but its header cannot tell of ",
                             "more than 4 GiB; save it as RF64 or W64");
    }
    // One length was put right and the other was not, so the rest may be sound or damage.
    if (!open && PromisedEnd() == bytes_.size()) {
      return InvalidArgument("its header promises ", promised, " bytes of sound, but ", present,
                             " follow; is it damaged, or was the recording interrupted?");
    }
    if (!open && promised > 0) {
      warn(absl::StrCat("its header promises ", promised, " bytes of sound, but ", present,
                        " follow, and all are read; was the recording interrupted?"));
    }
    return StartOfTags(extent.start) - extent.start;
  }

  const std::string_view bytes_;
  const Container& container_;
  SoundChunks chunks_;
};

}  // namespace

uint64_t NumberAt(std::string_view bytes, size_t at, size_t width, ByteOrder order) {
  const std::string_view digits = absl::ClippedSubstr(bytes, at, width);
  if (digits.size() < width) return 0;
  uint64_t number = 0;
  for (size_t i = 0; i < width; ++i)
    number = number << 8 | static_cast<uint8_t>(digits[order == kBig ? i : width - 1 - i]);
  return number;
}

std::string_view SoundChunks::Find(std::string_view name) const {
  const auto found = std::ranges::find(others, name, &Chunk::name);
  return found != others.end() ? found->content : std::string_view();
}

absl::StatusOr<std::optional<SoundChunks>> ReadChunks(std::string_view bytes, const Warn& warn) {
  const auto* container = std::ranges::find(kContainers, bytes.substr(0, 4), &Container::magic);
  if (container == kContainers.end()) return std::nullopt;
  return ChunkReader(bytes, *container).Read(warn);
}

}  // namespace gpulane::client
