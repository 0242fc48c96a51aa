// Decoding one page of a TIFF.
#pragma once

#include <span>
#include <string>

#include "client/formats/image/pixels.h"
#include "client/formats/read_options.h"
#include "client/formats/tiff/descriptions/tiff_source.h"
#include "client/formats/tiff/tiff_file.h"

namespace gpulane::client {

// How the current page of a file is laid out, and what it decodes to.
class TiffPage {
 public:
  // Refuses what cannot be decoded, and a page whose pixels the file cannot hold. With `as_stored`,
  // a palette or an inverted scale is not applied to the values.
  static absl::StatusOr<TiffPage> Describe(TiffFile& file, const ReadOptions& options,
                                           bool as_stored);

  Dtype dtype() const { return dtype_; }
  ImageSize size() const { return {1, rows_, columns_, palette() ? 3 : samples_}; }
  bool color() const;
  // As Array's.
  std::string ToString() const;

  // These take the file with the page that it describes as the current one.

  // Sets the palette or the inverted scale, if that is not applied.
  void ReadDisplay(const TiffFile& file, TiffMetadata& metadata) const;

  // How many such pages, with this one, the file has room for straight behind each other.
  int64_t CountPagesInARow(const TiffFile& file) const;

  // Fills `pixels`, from the page that is `behind` this one in that row. A strip or a tile that the
  // file leaves out has the value `absent`.
  absl::Status Decode(TiffFile& file, int64_t behind, double absent, std::span<char> pixels) const;

 private:
  TiffPage() = default;

  bool palette() const { return photometric_ == PHOTOMETRIC_PALETTE && !as_stored_; }
  // Of the numbers in the file, once they are unpacked: a palette's are its indices.
  int sample_bytes() const { return bits_ <= 8 ? 1 : bits_ <= 16 ? 2 : bits_ / 8; }
  int64_t chunk_row_bytes() const {
    return (chunk_columns_ * (samples_ / planes_) * bits_ + 7) / 8;
  }

  int64_t packed_bytes() const { return planes_ * rows_ * chunk_row_bytes(); }

  absl::Status ChooseType(uint16_t sample_format);
  absl::Status CheckChunks(const TiffFile& file) const;
  absl::Status ReadSamples(TiffFile& file, int64_t behind, double absent,
                           std::span<char> samples) const;
  absl::Status FillChunk(double value, std::span<char> chunk) const;
  void PlaceRow(const char* packed, int64_t columns, char* to) const;
  absl::Status ApplyPalette(const TiffFile& file, const Array& indices,
                            std::span<char> pixels) const;

  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t samples_ = 1;
  int bits_ = 1;
  uint16_t photometric_ = PHOTOMETRIC_MINISBLACK;
  bool as_stored_ = false;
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
