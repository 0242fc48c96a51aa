#pragma once

#include <tiffio.h>

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "client/formats/memory_reader.h"

namespace gpulane::client {

// An open TIFF, whose complaints are kept and not printed.
class TiffFile {
 public:
  // To read `bytes`, which outlive it.
  explicit TiffFile(std::string_view bytes);
  // To write to `descriptor`, which stays open.
  TiffFile(int descriptor, bool big, bool big_endian);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile();

  // Null if it could not be opened.
  TIFF* get() const { return tiff_; }

  // All of a file that is read.
  std::string_view bytes() const { return reader_.bytes; }

  // The first error since the last call, or nothing.
  std::string TakeError() { return std::exchange(error_, {}); }

  // Whether a warning since ForgetWarnings() has these words. libtiff tells in no other way that it
  // has left out or made up a tag.
  bool Warned(std::string_view words) const { return warnings_.find(words) != std::string::npos; }
  void ForgetWarnings() { warnings_.clear(); }

  // Of the current page. T is the tag's own type.
  template <typename T>
  T Field(uint32_t tag, T otherwise = {}) const {
    TIFFGetField(tiff_, tag, &otherwise);
    return otherwise;
  }

 private:
  using Options = std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)>;
  Options Listening();
  static int OnWarning(TIFF* tiff, void* self, const char* module, const char* format,
                       va_list values);

  MemoryReader reader_;
  std::string error_;
  std::string warnings_;
  TIFF* tiff_ = nullptr;
};

}  // namespace gpulane::client
