#include "client/formats/png.h"

#include <png.h>

#include <algorithm>
#include <array>
#include <csetjmp>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "client/formats/elements.h"

namespace gpulane::client {
namespace {

// Chunks that a filtered image should keep. libpng hands them over unread.
constexpr std::string_view kKeptChunks{"pHYs\0eXIf\0gAMA\0cHRM\0sRGB\0iCCP\0", 30};

// No deflate stream grows more than this.
constexpr int64_t kMaxCompression = 1032;

constexpr std::array kColorTypes = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                    PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};

[[noreturn]] void OnError(png_structp png, png_const_charp message) {
  *static_cast<std::string*>(png_get_error_ptr(png)) = message;
  png_longjmp(png, 1);
}

void IgnoreWarning(png_structp, png_const_charp) {}

// libpng reports errors by longjmp, so `calls` must make nothing that has a destructor.
template <typename Calls>
bool Try(png_structp png, Calls calls) {
  if (setjmp(png_jmpbuf(png)) != 0) return false;  // NOLINT(cert-err52-cpp): libpng's only way
  calls();
  return true;
}

void Configure(png_structp png) {
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS,
                              reinterpret_cast<png_const_bytep>(kKeptChunks.data()),
                              kKeptChunks.size() / 5);
}

void ReadBytes(png_structp png, png_bytep to, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) png_error(png, "the file is cut short");
  rest.remove_prefix(rest.copy(reinterpret_cast<char*>(to), count));
}

void WriteBytes(png_structp png, png_bytep from, size_t count) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(from), count);
}

std::vector<png_bytep> RowsOf(const Array& pixels) {
  std::vector<png_bytep> rows(pixels.shape()[0]);
  const std::span<char> bytes = pixels.bytes();
  for (size_t row = 0; row < rows.size(); ++row) {
    rows[row] = reinterpret_cast<png_bytep>(&bytes[row * (bytes.size() / rows.size())]);
  }
  return rows;
}

std::vector<png_unknown_chunk> ChunksToWrite(const Dataset& dataset, int64_t channels) {
  std::vector<png_unknown_chunk> chunks;
  if (!dataset.image) return chunks;
  for (const auto& [name, data] : dataset.image->chunks) {
    // A profile is for grey or for colour.
    if (name == "iCCP" && channels != dataset.image->channels) continue;
    png_unknown_chunk& chunk = chunks.emplace_back();
    name.copy(reinterpret_cast<char*>(chunk.name), 4);
    chunk.data = reinterpret_cast<png_bytep>(const_cast<char*>(data.data()));
    chunk.size = data.size();
    chunk.location = PNG_HAVE_IHDR;
  }
  return chunks;
}

absl::StatusOr<Array> ToPixels(const Dataset& dataset, const Warn& warn) {
  const int depth = PngDepth(dataset);
  int64_t clipped = 0;
  ASSIGN_OR_RETURN(Array pixels, ConvertTo(dataset.array, depth == 8 ? v1::DTYPE_UINT8 : v1::DTYPE_UINT16, &clipped));
  if (dataset.array.dtype() == v1::DTYPE_BOOL) {
    if (depth == 8) std::ranges::replace(pixels.elements<uint8_t>(), 1, 0xFF);
    if (depth == 16) std::ranges::replace(pixels.elements<uint16_t>(), 1, 0xFFFF);
  }
  if (clipped > 0) {
    warn(absl::StrCat(clipped, " values outside 0 to ", (1 << depth) - 1,
                      " were clipped; --normalize avoids that"));
  }
  return pixels;
}

}  // namespace

absl::StatusOr<Dataset> ReadPng(std::string_view bytes, const Warn& warn) {
  if (absl::StrContains(bytes.substr(0, bytes.find("IDAT")), std::string_view("\0\0\0\bacTL", 8)))
    warn("the image is animated, and only its first frame is read");
  const int64_t file_bytes = std::ssize(bytes);
  std::string error;
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &error, OnError, IgnoreWarning);
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] { png_destroy_read_struct(&png, &info, nullptr); };
  if (info == nullptr) return absl::ResourceExhaustedError("cannot start libpng");

  const bool has_header = Try(png, [&] {
    Configure(png);
    png_set_read_fn(png, &bytes, ReadBytes);
    png_read_info(png, info);
    if (png_get_rowbytes(png, info) >
        static_cast<size_t>(file_bytes * kMaxCompression / png_get_image_height(png, info))) {
      png_error(png, "its header promises more pixels than the file can hold");
    }
    png_set_expand(png);
    png_set_swap(png);
    png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });
  if (!has_header) return InvalidArgument("cannot read it as a PNG: ", error);

  ImageInfo image{.depth = png_get_bit_depth(png, info), .channels = png_get_channels(png, info)};
  image.alpha = image.channels % 2 == 0;
  Shape shape = {png_get_image_height(png, info), png_get_image_width(png, info)};
  if (image.channels > 1) shape.push_back(image.channels);
  ASSIGN_OR_RETURN(Array pixels, Array::Allocate(image.depth == 8 ? v1::DTYPE_UINT8 : v1::DTYPE_UINT16, shape));
  std::vector<png_bytep> rows = RowsOf(pixels);
  const bool has_pixels = Try(png, [&] {
    png_read_image(png, rows.data());
    png_read_end(png, info);
  });
  if (!has_pixels) return InvalidArgument("cannot read it as a PNG: ", error);

  png_unknown_chunkp chunks = nullptr;
  const int count = png_get_unknown_chunks(png, info, &chunks);
  for (const png_unknown_chunk& chunk : std::span(chunks, count)) {
    image.chunks.emplace_back(reinterpret_cast<const char*>(chunk.name),
                              std::string(chunk.data, chunk.data + chunk.size));
  }
  return Dataset{.array = pixels, .image = image};
}

int PngDepth(const Dataset& dataset) {
  if (dataset.image) return dataset.image->depth;
  return dataset.array.dtype() == v1::DTYPE_UINT16 ? 16 : 8;
}

absl::Status WritePng(const Dataset& dataset, OutputFile& file, const Warn& warn) {
  const Shape& shape = dataset.array.shape();
  const int64_t channels = shape.size() == 3 ? shape[2] : 1;
  if (shape.size() < 2 || shape.size() > 3 || channels > 4 || dataset.array.count() == 0 ||
      std::max(shape[0], shape[1]) > PNG_UINT_31_MAX) {
    return InvalidArgument("an image is rows by columns, or by 1 to 4 channels too, but this is ",
                           dataset.array.ToString());
  }
  ASSIGN_OR_RETURN(const Array pixels, ToPixels(dataset, warn));
  std::vector<png_bytep> rows = RowsOf(pixels);
  std::vector<png_unknown_chunk> chunks = ChunksToWrite(dataset, channels);

  std::string error;
  std::string encoded;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &error, OnError, IgnoreWarning);
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] { png_destroy_write_struct(&png, &info); };
  if (info == nullptr) return absl::ResourceExhaustedError("cannot start libpng");
  const bool written = Try(png, [&] {
    Configure(png);
    png_set_write_fn(png, &encoded, WriteBytes, [](png_structp) {});
    png_set_IHDR(png, info, shape[1], shape[0], PngDepth(dataset), kColorTypes[channels - 1],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_unknown_chunks(png, info, chunks.data(), static_cast<int>(chunks.size()));
    png_set_rows(png, info, rows.data());
    png_write_png(png, info, PNG_TRANSFORM_SWAP_ENDIAN, nullptr);
  });
  if (!written) return absl::InternalError(absl::StrCat("cannot write it as a PNG: ", error));
  return file.Write(encoded);
}

}  // namespace gpulane::client
