#include "client/formats/tiff/tiff_file.h"

#include <array>
#include <cstdarg>
#include <cstdio>

#include "absl/strings/escaping.h"

namespace gpulane::client {
namespace {

int Keep(TIFF*, void* error, const char*, const char* format, va_list values) {
  std::array<char, 256> text = {};
  std::vsnprintf(text.data(), text.size(), format, values);
  auto& kept = *static_cast<std::string*>(error);
  if (kept.empty()) kept = absl::CHexEscape(text.data());
  return 1;
}

}  // namespace

// Most warnings are about tags that we do not use. Those of these decoders mean lost pixels.
int TiffFile::OnWarning(TIFF* tiff, void* self, const char* module, const char* format,
                        va_list values) {
  TiffFile& file = *static_cast<TiffFile*>(self);
  const std::string_view name = module != nullptr ? module : "";
  if (name == "JPEGLib" || (name.starts_with("Fax") && name.find("Decode") != name.npos))
    return Keep(tiff, &file.error_, module, format, values);
  std::string warning;
  Keep(tiff, &warning, module, format, values);
  file.warnings_.append(name).append(": ").append(warning).append("\n");
  return 1;
}

TiffFile::TiffFile(std::string_view bytes) : reader_{bytes} {
  tiff_ = TIFFClientOpenExt(
      "the file", "r", &reader_,
      [](thandle_t self, void* to, tmsize_t count) { return MemoryReader::Read(to, count, self); },
      [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; },
      [](thandle_t self, toff_t offset, int whence) -> toff_t {
        return MemoryReader::Seek(static_cast<int64_t>(offset), whence, self);
      },
      [](thandle_t) { return 0; },
      [](thandle_t self) -> toff_t { return MemoryReader::Size(self); },
      [](thandle_t self, void** start, toff_t* size) {
        *start = const_cast<char*>(MemoryReader::Of(self).bytes.data());
        *size = MemoryReader::Size(self);
        return 1;
      },
      [](thandle_t, void*, toff_t) {}, Listening().get());
}

TiffFile::TiffFile(int descriptor, bool big, bool big_endian) {
  const std::string mode = std::string(big ? "w8" : "w") + (big_endian ? "b" : "l");
  tiff_ = TIFFFdOpenExt(descriptor, "the file", mode.c_str(), Listening().get());
}

TiffFile::~TiffFile() {
  if (tiff_ != nullptr) TIFFCleanup(tiff_);
}

TiffFile::Options TiffFile::Listening() {
  Options options(TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), Keep, &error_);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), OnWarning, this);
  return options;
}

}  // namespace gpulane::client
