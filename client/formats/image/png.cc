#include "client/formats/image/png.h"

#include <png.h>

#include <algorithm>
#include <array>
#include <csetjmp>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "client/formats/image/png_chunks.h"

namespace gpulane::client {
namespace {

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
  // libpng hands these over unread, where it would drop a profile that it finds fault with.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS,
                              reinterpret_cast<png_const_bytep>(kPngChunks.data()),
                              kPngChunks.size() / 5);
}

void ReadBytes(png_structp png, png_bytep to, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) png_error(png, "the file is cut short");
  rest.remove_prefix(rest.copy(reinterpret_cast<char*>(to), count));
}

void WriteBytes(png_structp png, png_bytep from, size_t count) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(from), count);
}

std::vector<png_bytep> RowsOf(const Array& pixels, int64_t count) {
  std::vector<png_bytep> rows(count);
  const std::span<char> bytes = pixels.bytes();
  for (size_t row = 0; row < rows.size(); ++row) {
    rows[row] = reinterpret_cast<png_bytep>(&bytes[row * (bytes.size() / rows.size())]);
  }
  return rows;
}

}  // namespace

absl::StatusOr<Dataset> ReadPng(std::string_view bytes, const ReadOptions& options,
                                const Warn& warn) {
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

  const ImageSize size{.rows = png_get_image_height(png, info),
                       .columns = png_get_image_width(png, info),
                       .channels = png_get_channels(png, info)};
  ImageInfo image{.stored = png_get_bit_depth(png, info) == 8 ? v1::DTYPE_UINT8 : v1::DTYPE_UINT16,
                  .channels = png_get_channels(png, info),
                  .color = size.channels > 2,
                  .alpha = size.channels % 2 == 0};
  if (image.alpha) image.opacity = ImageInfo::Opacity::kStraight;
  ASSIGN_OR_RETURN(const int64_t unpacked, BytesFor(image.stored, size.ToShape()));
  RETURN_IF_ERROR(options.CheckSize(unpacked));
  ASSIGN_OR_RETURN(const Array pixels, Array::Allocate(image.stored, size.ToShape()));
  std::vector<png_bytep> rows = RowsOf(pixels, size.rows);
  const bool has_pixels = Try(png, [&] {
    png_read_image(png, rows.data());
    png_read_end(png, info);
  });
  if (!has_pixels) return InvalidArgument("cannot read it as a PNG: ", error);

  png_unknown_chunkp chunks = nullptr;
  const int count = png_get_unknown_chunks(png, info, &chunks);
  for (const png_unknown_chunk& chunk : std::span(chunks, count)) {
    ReadPngChunk(reinterpret_cast<const char*>(chunk.name),
                 {reinterpret_cast<const char*>(chunk.data), chunk.size}, image);
  }
  return Dataset{.array = pixels, .image = image};
}

absl::Status WritePng(const Pixels& pixels, OutputFile& file) {
  const ImageSize& size = pixels.size;
  std::vector<png_bytep> rows = RowsOf(pixels.array, size.rows);
  auto kept = PngChunksFor(pixels.info);
  std::vector<png_unknown_chunk> chunks;
  for (auto& [name, data] : kept) {
    chunks.push_back({.data = reinterpret_cast<png_bytep>(data.data()),
                      .size = data.size(),
                      .location = PNG_HAVE_IHDR});
    name.copy(reinterpret_cast<char*>(chunks.back().name), 4);
  }

  std::string error;
  std::string encoded;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &error, OnError, IgnoreWarning);
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] { png_destroy_write_struct(&png, &info); };
  if (info == nullptr) return absl::ResourceExhaustedError("cannot start libpng");
  const bool written = Try(png, [&] {
    Configure(png);
    png_set_write_fn(png, &encoded, WriteBytes, [](png_structp) {});
    png_set_IHDR(png, info, size.columns, size.rows, 8 * SizeOf(pixels.array.dtype()),
                 kColorTypes[size.channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_set_unknown_chunks(png, info, chunks.data(), static_cast<int>(chunks.size()));
    png_set_rows(png, info, rows.data());
    png_write_png(png, info, PNG_TRANSFORM_SWAP_ENDIAN, nullptr);
  });
  if (!written) return absl::InternalError(absl::StrCat("cannot write it as a PNG: ", error));
  return file.Write(encoded);
}

}  // namespace gpulane::client
