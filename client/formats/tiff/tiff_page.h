// Decoding one page of a TIFF.
#pragma once

#include <span>
#include <string>

#include "client/formats/image/pixels.h"
#include "client/formats/read_options.h"
#include "client/formats/tiff/tiff_file.h"

namespace gpulane::client {

// How the current page of a file is laid out, and what it decodes to.
class TiffPage {
 public:
  // Refuses what cannot be decoded, and a page whose pixels a file of `file_bytes` cannot hold.
  static absl::StatusOr<TiffPage> Describe(TiffFile& file, int64_t file_bytes,
                                           const ReadOptions& options);

  Dtype dtype() const { return dtype_; }
  ImageSize size() const { return {1, rows_, columns_, palette() ? 3 : samples_}; }
  bool color() const;
  // As Array's.
  std::string ToString() const;

  // Fills `pixels`, from the page that it describes, which is current again.
  absl::Status Decode(TiffFile& file, std::span<char> pixels) const;

 private:
  TiffPage() = default;

  bool palette() const { return photometric_ == PHOTOMETRIC_PALETTE; }
  // Of the numbers in the file, once they are unpacked: a palette's are its indices.
  int sample_bytes() const { return bits_ <= 8 ? 1 : bits_ <= 16 ? 2 : bits_ / 8; }
  int64_t chunk_row_bytes() const {
    return (chunk_columns_ * (samples_ / planes_) * bits_ + 7) / 8;
  }

  absl::Status ChooseType(uint16_t sample_format);
  absl::Status CheckChunks(const TiffFile& file, int64_t file_bytes) const;
  absl::Status ReadSamples(TiffFile& file, std::span<char> samples) const;
  void PlaceRow(const char* packed, int64_t columns, char* to) const;
  absl::Status ApplyPalette(const TiffFile& file, const Array& indices,
                            std::span<char> pixels) const;

  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t samples_ = 1;
  int bits_ = 1;
  uint16_t photometric_ = PHOTOMETRIC_MINISBLACK;
  Dtype dtype_ = v1::DTYPE_UINT8;

  // A chunk is a strip or a tile, of all samples or of one plane.
  bool tiled_ = false;
  int64_t planes_ = 1;
  int64_t chunk_rows_ = 0;
  int64_t chunk_columns_ = 0;
};

// For an error that libtiff has reported.
absl::Status UnreadableTiff(std::string_view why);

}  // namespace gpulane::client
