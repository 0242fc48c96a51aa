// What the image formats share.
#pragma once

#include <optional>

#include "client/formats/dataset.h"
#include "client/formats/format.h"

namespace gpulane::client {

// An image's lengths, whichever of their axes its array has.
struct ImageSize {
  int64_t pages = 1;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t channels = 1;

  // A single page or channel has no axis.
  Shape ToShape() const;
};

// An image that is ready to encode.
struct Pixels {
  Array array;
  ImageSize size;
  // The source's, as far as it still fits.
  ImageInfo info;
};

// The type in which `format` holds this dataset: the source image's depth where it can.
Dtype SampleType(const Dataset& dataset, Format format);

// What an array that came from no image is taken for in `format`.
ImageInfo BareImage(const Array& array, Dtype stored, Format format);

// The level of white: 1 for floats.
double WhiteOf(Dtype dtype);

// Prepares an image for conversion to `type`: an alpha that it could not hold is rescaled.
absl::Status AskForType(Dataset& dataset, Dtype type);

// Rounds and saturates; bool is black and white. Refuses a shape that `format` cannot hold.
absl::StatusOr<Pixels> ToPixels(const Dataset& dataset, Format format, const Warn& warn);

// In pixels to the inch or the centimetre. One with no unit stays as it is.
Resolution InUnit(const Resolution& resolution, Resolution::Unit unit);

}  // namespace gpulane::client
