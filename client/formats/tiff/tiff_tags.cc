#include "client/formats/tiff/tiff_tags.h"

#include <cstring>

namespace gpulane::client {
namespace {

constexpr uint32_t kFirstPrivateTag = 32768;

struct Values {
  // For a tag that it does not know, libtiff gives the file's number, which may name no type.
  uint32_t type = TIFF_NOTYPE;
  uint32_t count = 0;
  const char* data = nullptr;
};

// How libtiff hands a tag over depends on whether its version knows that tag.
Values ValuesOf(TIFF* tiff, uint32_t number) {
  const TIFFField* field = TIFFFindField(tiff, number, TIFF_ANY);
  if (field == nullptr) return {};
  Values values{TIFFFieldDataType(field)};
  if (TIFFFieldSetGetCountSize(field) == 4) {
    TIFFGetField(tiff, number, &values.count, &values.data);
  } else if (TIFFFieldSetGetCountSize(field) == 2) {
    uint16_t count = 0;
    TIFFGetField(tiff, number, &count, &values.data);
    values.count = count;
  } else if (values.type == TIFF_ASCII && TIFFGetField(tiff, number, &values.data) == 1) {
    values.count = std::strlen(values.data);
  }
  return values;
}

bool WriteTag(TIFF* tiff, TagKind kind, const std::string& bytes) {
  if (TIFFFindField(tiff, kind.number, TIFF_ANY) == nullptr) {
    const TIFFFieldInfo info = {kind.number,           TIFF_VARIABLE2,
                                TIFF_VARIABLE2,        kind.type,
                                FIELD_CUSTOM,          /*field_oktochange=*/1,
                                /*field_passcount=*/1, const_cast<char*>("a carried tag")};
    if (TIFFMergeFieldInfo(tiff, &info, 1) != 0) return false;
  }
  if (TIFFFieldPassCount(TIFFFindField(tiff, kind.number, TIFF_ANY)) == 0)
    return kind.type == TIFF_ASCII && TIFFSetField(tiff, kind.number, bytes.c_str()) == 1;
  const size_t count =
      kind.type == TIFF_ASCII ? bytes.size() + 1 : bytes.size() / TIFFDataWidth(kind.type);
  return TIFFSetField(tiff, kind.number, static_cast<uint32_t>(count), bytes.c_str()) == 1;
}

}  // namespace

TiffTags ReadTags(const TiffFile& file, std::span<const TagKind> kinds) {
  TiffTags tags;
  for (const TagKind kind : kinds) {
    const Values values = ValuesOf(file.get(), kind.number);
    if (values.type != kind.type || values.data == nullptr) continue;
    std::string_view bytes(values.data, size_t{values.count} * TIFFDataWidth(kind.type));
    if (kind.type == TIFF_ASCII) bytes = bytes.substr(0, bytes.find_last_not_of('\0') + 1);
    if (!bytes.empty()) tags.emplace(kind.number, bytes);
  }
  return tags;
}

bool WriteTags(TIFF* tiff, std::span<const TagKind> kinds, const TiffTags& tags) {
  return std::ranges::all_of(kinds, [&](TagKind kind) {
    return !tags.contains(kind.number) || WriteTag(tiff, kind, tags.at(kind.number));
  });
}

int64_t CountOfTag(const TiffFile& file, uint32_t number) {
  return ValuesOf(file.get(), number).count;
}

std::vector<uint32_t> PrivateTagsOf(const TiffFile& file) {
  std::vector<uint32_t> numbers;
  for (int i = 0; i < TIFFGetTagListCount(file.get()); ++i) {
    const uint32_t number = TIFFGetTagListEntry(file.get(), i);
    if (number >= kFirstPrivateTag) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace gpulane::client
