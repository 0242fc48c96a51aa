#include "client/formats/tiff/descriptions/imagej.h"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/formats/image/exif.h"

namespace gpulane::client {
namespace {

struct AxisKey {
  char name;
  std::string_view key;
};

// Fastest first, unless the description has an `order`.
constexpr auto kAxisKeys =
    std::to_array<AxisKey>({{'c', "channels"}, {'z', "slices"}, {'t', "frames"}});

std::string_view ValueOf(std::string_view description, std::string_view key) {
  for (std::string_view line : absl::StrSplit(description, '\n')) {
    if (absl::ConsumePrefix(&line, key) && absl::ConsumePrefix(&line, "=")) return line;
  }
  return {};
}

int64_t CountOf(std::string_view description, std::string_view key) {
  int count = 0;
  return absl::SimpleAtoi(ValueOf(description, key), &count) ? std::max(count, 1) : 1;
}

// Tells whether there was one.
bool Remove(std::vector<std::string>& lines, std::initializer_list<std::string_view> keys) {
  return std::erase_if(lines, [&](std::string_view line) {
           return std::ranges::count(keys, line.substr(0, line.find('='))) > 0;
         }) > 0;
}

// What a warning calls parts of this type if they no longer hold, and otherwise null.
const char* LossOf(std::string_view type, const TiffChange& change) {
  if (type == "info" || type == "prop") return nullptr;
  if (type == "rang" || type == "luts")
    return change.KeepsChannels() ? nullptr : "display ranges and colour tables";
  if (type == "labl") return change.KeepsPages() ? nullptr : "labels of slices";
  return change.KeepsPages() && change.grid == ImageInfo::Grid::kSame ? nullptr
                                                                      : "selections and overlays";
}

}  // namespace

int64_t ImageJPages(std::string_view description) { return CountOf(description, "images"); }

std::vector<StackAxis> ImageJAxes(std::string_view description) {
  const std::string order = absl::AsciiStrToLower(ValueOf(description, "order"));
  auto keys = kAxisKeys;
  std::ranges::stable_sort(keys, {}, [&](const AxisKey& axis) { return order.find(axis.name); });
  std::vector<StackAxis> stack;
  for (const auto& [name, key] : keys) {
    if (const int64_t length = CountOf(description, key); length > 1)
      stack.insert(stack.begin(), {name, length});
  }
  // ImageJ takes the pages of a plain stack for slices.
  if (stack.empty() && ImageJPages(description) > 1) return {{'z', ImageJPages(description)}};
  return stack;
}

bool ImageJIsCalibrated(std::string_view description) {
  return std::ranges::any_of(std::array{"unit", "spacing", "finterval", "cf"},
                             [&](const char* key) { return !ValueOf(description, key).empty(); });
}

bool ImageJHasDisplay(const TiffMetadata& metadata) {
  return !ValueOf(metadata.description, "max").empty() || !metadata.imagej_tags.empty();
}

std::string ImageJAfter(const TiffChange& change, std::vector<std::string>& lost) {
  const std::string& description = change.source.metadata.description;
  std::vector<std::string> lines = absl::StrSplit(description, '\n');
  if (!change.KeepsPages() || ImageJPages(description) != change.size.pages) {
    Remove(lines, {"images", "channels", "slices", "frames"});
    std::vector<std::string> counts = {absl::StrCat("images=", change.size.pages)};
    for (const auto& [name, key] : kAxisKeys) {
      if (change.Length(name) > 1) counts.push_back(absl::StrCat(key, "=", change.Length(name)));
    }
    lines.insert(lines.begin() + 1, counts.begin(), counts.end());
    if (change.Length('c') == 1) Remove(lines, {"mode"});
    if (change.Length('?') > 1) {
      Remove(lines, {"hyperstack"});
      lost.emplace_back("names of axes");
    }
  }
  if (!change.KeepsSpacing('z') && Remove(lines, {"spacing", "zorigin"}))
    lost.emplace_back("calibration along z");
  if (!change.KeepsSpacing('t') && Remove(lines, {"finterval", "fps"}))
    lost.emplace_back("calibration along t");
  if (change.grid == ImageInfo::Grid::kGone && Remove(lines, {"unit", "yunit"}))
    lost.emplace_back("calibration");
  if (change.grid != ImageInfo::Grid::kSame && Remove(lines, {"xorigin", "yorigin"}))
    lost.emplace_back("origin");
  return absl::StrJoin(lines, "\n");
}

// The first part is a header: four magic bytes, and then pairs of a type and how many of the
// following parts have it.
TiffTags ImageJTagsAfter(const TiffChange& change, std::vector<std::string>& lost) {
  const TiffMetadata& source = change.source.metadata;
  if (!source.imagej_tags.contains(kImageJLengths) || !source.imagej_tags.contains(kImageJParts))
    return {};
  std::string_view lengths = source.imagej_tags.at(kImageJLengths);
  std::string_view parts = source.imagej_tags.at(kImageJParts);
  const auto next_part = [&] {
    uint32_t length = 0;
    lengths.remove_prefix(lengths.copy(reinterpret_cast<char*>(&length), sizeof(length)));
    const std::string_view part = parts.substr(0, length);
    parts.remove_prefix(part.size());
    return part;
  };
  const auto word = [&](std::string_view bytes) {
    return source.big_endian ? std::string(bytes) : std::string(bytes.rbegin(), bytes.rend());
  };

  const std::string_view header = next_part();
  std::vector<std::string> kept = {std::string(header.substr(0, 4))};
  for (size_t at = 4; at + 8 <= header.size(); at += 8) {
    const char* loss = LossOf(word(header.substr(at, 4)), change);
    if (loss != nullptr) lost.emplace_back(loss);
    if (loss == nullptr) kept[0].append(header.substr(at, 8));
    const uint32_t count = FromBigEndian(word(header.substr(at + 4, 4)));
    for (uint32_t i = 0; i < count && !lengths.empty(); ++i) {
      const std::string_view part = next_part();
      if (loss == nullptr) kept.emplace_back(part);
    }
  }
  TiffTags tags;
  if (kept.size() == 1) return tags;
  for (const std::string& part : kept) {
    const auto length = static_cast<uint32_t>(part.size());
    tags[kImageJLengths].append(reinterpret_cast<const char*>(&length), sizeof(length));
    tags[kImageJParts] += part;
  }
  return tags;
}

}  // namespace gpulane::client
