#include "client/formats/image/pixels.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <vector>

#include "base/status_macros.h"
#include "client/formats/elements.h"
#include "client/formats/image/no_data.h"
#include "client/formats/loss.h"

namespace gpulane::client {
namespace {

using Opacity = ImageInfo::Opacity;

constexpr int64_t kMaxColorChannels = 4;

absl::StatusOr<ImageSize> SizeFor(const Array& array, int page_axes, Format format) {
  const Shape& shape = array.shape();
  const int rank = array.rank();
  const bool tiff = format == Format::kTiff;
  const int first = std::max(std::min(page_axes, rank - 2), rank == 4 ? 1 : 0);
  const int64_t longest = format == Format::kJpeg ? 65500 : std::numeric_limits<int32_t>::max();
  if (rank >= 2 && rank <= first + 3 && array.count() > 0) {
    const int64_t pages =
        std::accumulate(shape.begin(), shape.begin() + first, int64_t{1}, std::multiplies());
    const ImageSize size{pages, shape[first], shape[first + 1],
                         rank > first + 2 ? shape.back() : 1};
    if (size.pages > 1 && !tiff) {
      return InvalidArgument("only a TIFF holds several pages, and this is ", array.ToString(),
                             "; write .tif, or read one with --page");
    }
    if (std::max(size.rows, size.columns) > longest)
      return InvalidArgument("this format holds at most ", longest, " rows and columns");
    if (size.channels <= (tiff ? std::numeric_limits<uint16_t>::max() : kMaxColorChannels))
      return size;
  }
  return InvalidArgument("an image is rows by columns, or by ", tiff ? "" : "1 to 4 ",
                         "channels too, but this is ", array.ToString());
}

ImageInfo InfoFor(ImageInfo info, int64_t channels, Format format) {
  const bool same = channels == info.channels;
  // A profile is for grey or for colour.
  if (!same) info.icc_profile.clear();
  if (!same || format != Format::kTiff) {
    const bool last_is_alpha = channels == 2 || channels == 4;
    info.color = channels == 3 || channels == 4;
    if (!same || info.opacity == Opacity::kNone)
      info.opacity = last_is_alpha ? Opacity::kStraight : Opacity::kNone;
  }
  return info;
}

// Calls visit() on each pixel's channels, in a copy.
template <typename Visitor>
absl::StatusOr<Array> Recolored(const Array& array, int64_t channels, Visitor visit) {
  ASSIGN_OR_RETURN(const Array wide, ConvertTo(array, v1::DTYPE_FLOAT64));
  const std::span<double> levels = wide.elements<double>();
  std::vector<double> copy(levels.begin(), levels.end());
  for (size_t i = 0; i < copy.size(); i += channels) visit(std::span(copy).subspan(i, channels));
  return Array::Of(std::move(copy)).Reshaped(array.shape());
}

// Opaque stays opaque at another depth, and only a TIFF can say that alpha is premultiplied.
absl::StatusOr<Array> WithAlphaFitted(const Pixels& pixels, Dtype type, Format format) {
  const ImageInfo& info = pixels.info;
  const bool straighten = info.opacity == Opacity::kPremultiplied && format != Format::kTiff;
  if (!info.alpha || (!straighten && WhiteOf(type) == WhiteOf(info.stored))) return pixels.array;
  const double was = WhiteOf(info.stored);
  const double will_be = WhiteOf(type);
  return Recolored(pixels.array, pixels.size.channels, [&](std::span<double> pixel) {
    const double opacity = pixel.back() / was;
    if (straighten && opacity > 0) {
      for (double& level : pixel) level /= opacity;
    }
    pixel.back() = opacity * will_be;
  });
}

bool LooksLikeFractions(const Array& array) {
  return Dispatch(array.dtype(), [&]<typename T>() {
    const std::span<T> levels = array.elements<T>();
    return std::is_floating_point_v<T> &&
           std::ranges::none_of(levels, [](double level) { return level < 0 || level > 1; }) &&
           std::ranges::any_of(levels, [](double level) { return level > 0 && level < 1; });
  });
}

// To `type`, with the image's no-data value for NaN if that type has it.
absl::Status ConvertSamples(Pixels& pixels, Dtype type, int64_t& clipped, const Warn& warn) {
  ImageInfo& info = pixels.info;
  if (info.no_data && !Holds(type, *info.no_data)) {
    info.no_data.reset();
    info.unkept.emplace_back("no-data value");
  }
  int64_t missing = 0;
  if (info.no_data) {
    ASSIGN_OR_RETURN(missing, NanToNoData(pixels.array, *info.no_data));
  }
  ASSIGN_OR_RETURN(pixels.array, ConvertTo(pixels.array, type, &clipped));
  // Integers that --dtype asked for have had that value all along, and alpha may have it.
  if (!info.no_data || (info.asked && WhiteOf(*info.asked) > 1) || info.opacity != Opacity::kNone)
    return absl::OkStatus();
  if (const int64_t count = CountOfValue(pixels.array, *info.no_data) - missing; count > 0) {
    warn(absl::StrCat(count, " results equal the no-data value, ", *info.no_data,
                      ", and will count as missing"));
  }
  return absl::OkStatus();
}

// For a PNG or a JPEG.
void WarnOfUnkept(const ImageInfo& info, const Warn& warn) {
  std::vector<std::string> lost = info.measurements;
  lost.insert(lost.end(), info.display.begin(), info.display.end());
  if (info.no_data) lost.emplace_back("no-data value");
  lost.insert(lost.end(), info.unkept.begin(), info.unkept.end());
  WarnOfLoss(lost, warn);
}

}  // namespace

Shape ImageSize::ToShape() const {
  Shape shape = {rows, columns};
  if (pages > 1) shape.insert(shape.begin(), pages);
  if (channels > 1) shape.push_back(channels);
  return shape;
}

Dtype SampleType(const Dataset& dataset, Format format) {
  const Dtype own = dataset.array.dtype();
  if (format == Format::kJpeg) return v1::DTYPE_UINT8;
  if (format == Format::kPng) {
    const std::optional<Dtype> asked = dataset.image ? dataset.image->asked : std::nullopt;
    if (asked && (*asked == v1::DTYPE_UINT8 || *asked == v1::DTYPE_UINT16)) return *asked;
    const bool deep = dataset.image ? SizeOf(dataset.image->stored) > 1 : own == v1::DTYPE_UINT16;
    return deep ? v1::DTYPE_UINT16 : v1::DTYPE_UINT8;
  }
  const Dtype type = dataset.image ? dataset.image->asked.value_or(dataset.image->stored) : own;
  if (IsHalf(type)) return v1::DTYPE_FLOAT32;
  return type == v1::DTYPE_BOOL ? v1::DTYPE_UINT8 : PartOf(type);
}

ImageInfo BareImage(const Array& array, Dtype stored, Format format) {
  // Three axes are a stack, unless the last could be colours.
  const bool stack =
      format == Format::kTiff && array.rank() == 3 && array.shape()[2] > kMaxColorChannels;
  return {.stored = stored, .channels = 0, .page_axes = stack ? 1 : 0};
}

double WhiteOf(Dtype dtype) {
  return DispatchAny(dtype, []<typename T>() -> double {
    // The largest that a double holds, which for 64 bits is a little under the type's own.
    return !std::is_integral_v<T>
               ? 1
               : std::floor(std::nextafter(std::ldexp(1.0, std::numeric_limits<T>::digits), 0.0));
  });
}

absl::Status AskForType(Dataset& dataset, Dtype type) {
  if (!dataset.image) return absl::OkStatus();
  ImageInfo& info = *dataset.image;
  info.asked = type;
  // Integers have no NaN.
  if (info.no_data && WhiteOf(type) > 1 && Holds(type, *info.no_data))
    RETURN_IF_ERROR(NanToNoData(dataset.array, *info.no_data).status());
  const double was = WhiteOf(info.stored);
  const double will_be = WhiteOf(type);
  // White is 1 in floats, which hold any alpha, and whose own no integer does.
  if (!info.alpha || will_be == 1 || (was > 1 && was <= will_be)) return absl::OkStatus();
  ASSIGN_OR_RETURN(dataset.array,
                   Recolored(
                       dataset.array, dataset.array.shape().back(),
                       [&](std::span<double> pixel) { pixel.back() *= will_be / was; }));
  info.stored = type;
  return absl::OkStatus();
}

absl::StatusOr<Pixels> ToPixels(const Dataset& dataset, Format format, const Warn& warn) {
  const Dtype type = SampleType(dataset, format);
  const ImageInfo source = dataset.image.value_or(BareImage(dataset.array, type, format));
  ASSIGN_OR_RETURN(const ImageSize size, SizeFor(dataset.array, source.page_axes, format));
  Pixels pixels{dataset.array, size, InfoFor(source, size.channels, format)};
  if (pixels.array.dtype() == v1::DTYPE_BOOL) {
    const double white = WhiteOf(type);
    ASSIGN_OR_RETURN(
        pixels.array,
        Recolored(pixels.array, 1, [&](std::span<double> level) { level[0] *= white; }));
  } else {
    ASSIGN_OR_RETURN(pixels.array, WithAlphaFitted(pixels, type, format));
  }
  if (format == Format::kJpeg && pixels.info.opacity != Opacity::kNone) {
    warn("a JPEG has no alpha channel, so that is left out");
    std::vector<int64_t> colors(--pixels.size.channels);
    std::iota(colors.begin(), colors.end(), 0);
    ASSIGN_OR_RETURN(pixels.array, Take(pixels.array, pixels.array.rank() - 1, colors));
  }
  if (WhiteOf(type) > 1 && LooksLikeFractions(dataset.array))
    warn(
        "its levels all lie between 0 and 1, which is black at this depth; --normalize stretches "
        "them");
  int64_t clipped = 0;
  RETURN_IF_ERROR(ConvertSamples(pixels, type, clipped, warn));
  if (format != Format::kTiff) WarnOfUnkept(pixels.info, warn);
  if (clipped > 0) {
    const std::string range = Dispatch(type, []<typename T>() {
      return absl::StrCat(+std::numeric_limits<T>::lowest(), " to ",
                          +std::numeric_limits<T>::max());
    });
    warn(
        absl::StrCat(clipped, " values outside ", range, " were clipped; --normalize avoids that"));
  }
  return pixels;
}

Resolution InUnit(const Resolution& resolution, Resolution::Unit unit) {
  if (resolution.unit == unit || resolution.unit == Resolution::Unit::kNone) return resolution;
  const double factor = unit == Resolution::Unit::kInch ? 2.54 : 1 / 2.54;
  return {resolution.x * factor, resolution.y * factor, unit};
}

}  // namespace gpulane::client
