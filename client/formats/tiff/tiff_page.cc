#include "client/formats/tiff/tiff_page.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/strings/string_view.h"
#include "base/status_macros.h"
#include "client/formats/elements.h"

namespace gpulane::client {
namespace {

// The most that a byte can unpack to, for the methods that have such a bound.
int64_t MaxGrowth(uint16_t compression) {
  switch (compression) {
    case COMPRESSION_NONE: return 1;
    case COMPRESSION_PACKBITS: return 64;
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE: return 1032;
    case COMPRESSION_LZW: return 4096;
    case COMPRESSION_ZSTD: return 1 << 15;
    default: return std::numeric_limits<int64_t>::max();
  }
}

absl::Status CheckColors(uint16_t photometric, int64_t samples) {
  switch (photometric) {
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_MASK: return absl::OkStatus();
    case PHOTOMETRIC_RGB:
      return samples >= 3 ? absl::OkStatus() : UnreadableTiff("it is RGB, with too few channels");
    case PHOTOMETRIC_PALETTE:
      return samples == 1 ? absl::OkStatus() : UnreadableTiff("it has a palette and more channels");
    default:
      const char* space = photometric == PHOTOMETRIC_SEPARATED ? "CMYK"
                          : photometric == PHOTOMETRIC_YCBCR   ? "YCbCr"
                          : photometric == PHOTOMETRIC_CIELAB  ? "CIELAB"
                                                               : "an unusual colour space";
      return InvalidArgument("this TIFF is in ", space, "; save it as RGB or grey");
  }
}

// Has the JPEG decoder turn YCbCr into RGB, and tells whether it will.
bool DecodeAsRgb(const TiffFile& file) {
  return file.Field<uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
         file.Field<uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR &&
         file.Field<uint16_t>(TIFFTAG_PLANARCONFIG) != PLANARCONFIG_SEPARATE &&
         TIFFSetField(file.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB) == 1;
}

// Numbers of up to 16 bits, packed from the high end of each byte.
uint16_t BitsAt(const char* packed, int64_t first, int bits) {
  uint32_t window = 0;
  const int64_t end = (first + bits + 7) / 8;
  for (int64_t i = first / 8; i < end; ++i) window = window << 8 | static_cast<uint8_t>(packed[i]);
  return window >> (end * 8 - first - bits) & ((1U << bits) - 1);
}

// A sparse file, as GDAL writes one, leaves out the strips or tiles that hold nothing.
bool IsAbsent(const TiffFile& file, uint32_t chunk) {
  return TIFFGetStrileOffset(file.get(), chunk) == 0 ||
         TIFFGetStrileByteCount(file.get(), chunk) == 0;
}

// Decodes a strip from `shift` bytes past its own place. Gives its size, or -1.
int64_t ReadShiftedStrip(const TiffFile& file, uint32_t strip, int64_t shift, char* to,
                         int64_t size) {
  std::string packed(
      absl::ClippedSubstr(file.bytes(), TIFFGetStrileOffset(file.get(), strip) + shift, size));
  return TIFFReadFromUserBuffer(file.get(), strip, packed.data(), std::ssize(packed), to, size) == 1
             ? size
             : -1;
}

}  // namespace

absl::Status UnreadableTiff(std::string_view why) {
  return InvalidArgument("cannot read it as a TIFF: ", why.empty() ? "it is damaged" : why);
}

absl::StatusOr<TiffPage> TiffPage::Describe(TiffFile& file, const ReadOptions& options,
                                            bool as_stored) {
  TiffPage page;
  page.rows_ = file.Field<uint32_t>(TIFFTAG_IMAGELENGTH);
  page.columns_ = file.Field<uint32_t>(TIFFTAG_IMAGEWIDTH);
  page.samples_ = file.Field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1);
  page.bits_ = file.Field<uint16_t>(TIFFTAG_BITSPERSAMPLE, 1);
  page.photometric_ = DecodeAsRgb(file)
                          ? PHOTOMETRIC_RGB
                          : file.Field<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  page.tiled_ = TIFFIsTiled(file.get()) != 0;
  if (file.Field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE)
    page.planes_ = page.samples_;
  page.chunk_columns_ = page.tiled_ ? file.Field<uint32_t>(TIFFTAG_TILEWIDTH) : page.columns_;
  page.chunk_rows_ =
      page.tiled_ ? file.Field<uint32_t>(TIFFTAG_TILELENGTH)
                  : std::min<int64_t>(file.Field<uint32_t>(TIFFTAG_ROWSPERSTRIP, -1), page.rows_);
  if (std::min({page.rows_, page.columns_, page.samples_, page.chunk_rows_, page.chunk_columns_}) <
      1)
    return UnreadableTiff("it has no pixels");
  if (file.Field<uint32_t>(TIFFTAG_IMAGEDEPTH, 1) > 1)
    return InvalidArgument("this TIFF is a volume in one page; save its slices as pages");
  RETURN_IF_ERROR(CheckColors(page.photometric_, page.samples_));
  const auto sample_format = file.Field<uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  // Only unsigned numbers have a white to invert about, and a few bits of grey are still a picture.
  const bool is_signed = sample_format == SAMPLEFORMAT_INT || sample_format == SAMPLEFORMAT_IEEEFP;
  page.as_stored_ = page.photometric_ == PHOTOMETRIC_PALETTE
                        ? as_stored
                        : is_signed || (as_stored && page.bits_ >= 8);
  RETURN_IF_ERROR(page.ChooseType(sample_format));

  // A tile may be far larger than its page.
  ASSIGN_OR_RETURN(const int64_t chunk_bytes,
                   BytesFor(page.dtype_, {page.chunk_rows_, page.chunk_columns_, page.samples_}));
  RETURN_IF_ERROR(page.CheckChunks(file));
  if (chunk_bytes > std::ssize(file.bytes())) RETURN_IF_ERROR(options.CheckSize(chunk_bytes));
  return page;
}

absl::Status TiffPage::ChooseType(uint16_t sample_format) {
  if (sample_format == SAMPLEFORMAT_COMPLEXINT || sample_format == SAMPLEFORMAT_COMPLEXIEEEFP)
    return InvalidArgument("TIFFs of complex numbers are not supported");
  const std::string kind = sample_format == SAMPLEFORMAT_IEEEFP ? "float"
                           : sample_format == SAMPLEFORMAT_INT  ? "int"
                                                                : "uint";
  const bool small = kind == "uint" && bits_ >= 1 && bits_ <= 16;
  const int bits = small ? 8 * sample_bytes() : kind == "float" && bits_ == 16 ? 32 : bits_;
  const absl::StatusOr<Dtype> dtype = ParseDtype(absl::StrCat(kind, palette() ? 8 : bits));
  if (!dtype.ok() || (photometric_ == PHOTOMETRIC_PALETTE && !small)) {
    return InvalidArgument("TIFFs of ", kind, bits_, dtype.ok() ? " with these colours" : "",
                           " are not supported");
  }
  dtype_ = *dtype;
  return absl::OkStatus();
}

absl::Status TiffPage::CheckChunks(const TiffFile& file) const {
  const uint16_t compression = file.Field<uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  if (TIFFIsCODECConfigured(compression) == 0)
    return InvalidArgument("this TIFF's compression, number ", compression, ", is not supported");
  const int64_t down = (rows_ + chunk_rows_ - 1) / chunk_rows_;
  const uint32_t chunks = tiled_ ? TIFFNumberOfTiles(file.get()) : TIFFNumberOfStrips(file.get());
  const uint64_t size = file.bytes().size();
  // libtiff fills up a list of chunks that is too short, with what look like absent ones.
  const bool all_listed = !file.Warned("TIFFFetchStripThing");
  for (uint32_t i = 0; i < chunks; ++i) {
    if (all_listed && IsAbsent(file, i)) continue;
    const uint64_t offset = TIFFGetStrileOffset(file.get(), i);
    const uint64_t count = TIFFGetStrileByteCount(file.get(), i);
    if (offset > size || count > size - offset) return UnreadableTiff("the file is cut short");
    const int64_t rows =
        tiled_ ? chunk_rows_ : std::min(chunk_rows_, rows_ - i % down * chunk_rows_);
    if (count == 0 || std::cmp_less(count, rows * chunk_row_bytes() / MaxGrowth(compression)))
      return UnreadableTiff("it is cut short, or promises more pixels than the file can hold");
  }
  return absl::OkStatus();
}

bool TiffPage::color() const { return palette() || photometric_ == PHOTOMETRIC_RGB; }

std::string TiffPage::ToString() const {
  return Array::Wrap(dtype_, size().ToShape(), nullptr).ToString();
}

void TiffPage::ReadDisplay(const TiffFile& file, TiffMetadata& metadata) const {
  if (!as_stored_) return;
  metadata.white_is_zero = photometric_ == PHOTOMETRIC_MINISWHITE;
  std::array<uint16_t*, 3> maps = {};
  if (bits_ > 16 || TIFFGetField(file.get(), TIFFTAG_COLORMAP, &maps[0], &maps[1], &maps[2]) != 1)
    return;
  for (const uint16_t* map : maps)
    metadata.palette.insert(metadata.palette.end(), map, map + (size_t{1} << bits_));
}

int64_t TiffPage::CountPagesInARow(const TiffFile& file) const {
  TIFF* tiff = file.get();
  if (tiled_ || file.Field<uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE) != COMPRESSION_NONE)
    return 1;
  const uint64_t start = TIFFGetStrileOffset(tiff, 0);
  uint64_t next = start;
  for (uint32_t i = 0; i < TIFFNumberOfStrips(tiff); ++i) {
    if (IsAbsent(file, i) || TIFFGetStrileOffset(tiff, i) != next) return 1;
    next += TIFFGetStrileByteCount(tiff, i);
  }
  const uint64_t directory = TIFFCurrentDirOffset(tiff);
  const uint64_t end = directory > start ? directory : file.bytes().size();
  return std::max<int64_t>(static_cast<int64_t>(end - start) / packed_bytes(), 1);
}

absl::Status TiffPage::Decode(TiffFile& file, int64_t behind, double absent,
                              std::span<char> pixels) const {
  if (palette() || (bits_ == 16 && dtype_ == v1::DTYPE_FLOAT32)) {
    ASSIGN_OR_RETURN(const Array stored,
                     Array::Allocate(bits_ > 8 ? v1::DTYPE_UINT16 : v1::DTYPE_UINT8,
                                     {rows_ * columns_ * samples_}));
    RETURN_IF_ERROR(ReadSamples(file, behind, absent, stored.bytes()));
    if (palette()) return ApplyPalette(file, stored, pixels);
    ASSIGN_OR_RETURN(const Array wide,
                     Reinterpreted(stored, v1::DTYPE_FLOAT16, stored.shape()).Widened());
    std::ranges::copy(wide.bytes(), pixels.begin());
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(ReadSamples(file, behind, absent, pixels));
  if (as_stored_) return absl::OkStatus();
  const bool inverted = photometric_ == PHOTOMETRIC_MINISWHITE;
  if (!inverted && bits_ >= 8) return absl::OkStatus();
  Dispatch(dtype_, [&]<typename T>() {
    const std::span<T> levels(reinterpret_cast<T*>(pixels.data()), pixels.size() / sizeof(T));
    const uint64_t white = ~uint64_t{0} >> (64 - bits_);
    for (int64_t i = 0; i < std::ssize(levels); ++i) {
      auto level = static_cast<uint64_t>(levels[i]);
      if (inverted && i % samples_ == 0) level = white - level;
      levels[i] = static_cast<T>(bits_ < 8 ? level * 255 / white : level);
    }
  });
  return absl::OkStatus();
}

absl::Status TiffPage::FillChunk(double value, std::span<char> chunk) const {
  std::ranges::fill(chunk, 0);
  if (value == 0 || bits_ != 8 * SizeOf(dtype_)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Array sample, ConvertTo(Array::Of<double>({value}), dtype_));
  const std::span<char> bytes = sample.bytes();
  for (auto to = chunk.begin(); to != chunk.end();) to = std::ranges::copy(bytes, to).out;
  return absl::OkStatus();
}

absl::Status TiffPage::ReadSamples(TiffFile& file, int64_t behind, double absent,
                                   std::span<char> samples) const {
  DecodeAsRgb(file);
  const int64_t row_bytes = chunk_row_bytes();
  ASSIGN_OR_RETURN(const Array buffer, Array::Allocate(v1::DTYPE_UINT8, {chunk_rows_, row_bytes}));
  char* const chunk = buffer.bytes().data();
  const auto read = tiled_ ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  uint32_t index = 0;
  for (int64_t plane = 0; plane < planes_; ++plane) {
    for (int64_t top = 0; top < rows_; top += chunk_rows_) {
      for (int64_t left = 0; left < columns_; left += chunk_columns_, ++index) {
        const int64_t rows = std::min(chunk_rows_, rows_ - top);
        const int64_t wanted = (tiled_ ? chunk_rows_ : rows) * row_bytes;
        int64_t decoded = wanted;
        if (IsAbsent(file, index)) {
          RETURN_IF_ERROR(FillChunk(absent, buffer.bytes()));
        } else if (behind > 0) {
          decoded = ReadShiftedStrip(file, index, behind * packed_bytes(), chunk, wanted);
        } else {
          decoded = read(file.get(), index, chunk, wanted);
        }
        if (const std::string error = file.TakeError(); !error.empty() || decoded != wanted)
          return UnreadableTiff(error);
        for (int64_t row = 0; row < rows; ++row) {
          const int64_t first = ((top + row) * columns_ + left) * samples_ + plane;
          PlaceRow(chunk + row * row_bytes, std::min(chunk_columns_, columns_ - left),
                   &samples[first * sample_bytes()]);
        }
      }
    }
  }
  return absl::OkStatus();
}

void TiffPage::PlaceRow(const char* packed, int64_t columns, char* to) const {
  const int64_t count = columns * (samples_ / planes_);
  const int64_t width = sample_bytes();
  if (bits_ % 8 == 0 && planes_ == 1) return void(std::memcpy(to, packed, count * width));
  for (int64_t i = 0; i < count; ++i, to += planes_ * width) {
    if (bits_ % 8 == 0) {
      std::memcpy(to, packed + i * width, width);
    } else {
      const uint16_t sample = BitsAt(packed, i * bits_, bits_);
      std::memcpy(to, &sample, width);
    }
  }
}

absl::Status TiffPage::ApplyPalette(const TiffFile& file, const Array& indices,
                                    std::span<char> pixels) const {
  std::array<uint16_t*, 3> maps = {};
  if (TIFFGetField(file.get(), TIFFTAG_COLORMAP, &maps[0], &maps[1], &maps[2]) != 1)
    return UnreadableTiff("its palette is missing");
  // The levels should have 16 bits, but some programs write 8.
  const bool deep = std::ranges::any_of(maps, [&](const uint16_t* map) {
    return *std::max_element(map, map + (size_t{1} << bits_)) > 0xFF;
  });
  ASSIGN_OR_RETURN(const Array wide, ConvertTo(indices, v1::DTYPE_UINT16));
  char* to = pixels.data();
  for (const uint16_t index : wide.elements<uint16_t>()) {
    for (const uint16_t* map : maps) *to++ = static_cast<char>(map[index] >> (deep ? 8 : 0));
  }
  return absl::OkStatus();
}

}  // namespace gpulane::client
