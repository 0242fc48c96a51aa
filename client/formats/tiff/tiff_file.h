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
  TiffFile(int descriptor, bool big);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile();

  // Null if it could not be opened.
  TIFF* get() const { return tiff_; }

  // The first error since the last call, or nothing.
  std::string TakeError() { return std::exchange(error_, {}); }

  // Of the current page. T is the tag's own type.
  template <typename T>
  T Field(uint32_t tag, T otherwise = {}) const {
    TIFFGetField(tiff_, tag, &otherwise);
    return otherwise;
  }

 private:
  using Options = std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)>;
  Options Listening();

  MemoryReader reader_;
  std::string error_;
  TIFF* tiff_ = nullptr;
};

}  // namespace gpulane::client
