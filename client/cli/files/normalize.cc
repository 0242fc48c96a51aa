#include "client/cli/files/normalize.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/status_macros.h"
#include "client/formats/elements.h"
#include "client/formats/image/pixels.h"

namespace gpulane::cli {
namespace {

using client::Format;

// Calls visit() on each element, but for every `alpha_period`-th if that is not 0.
template <typename T, typename Visitor>
void ForEachColor(std::span<T> elements, int64_t alpha_period, Visitor visit) {
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    if (alpha_period == 0 || (i + 1) % alpha_period != 0) visit(elements[i]);
  }
}

template <typename T>
void Rescale(std::span<T> elements, int64_t alpha_period, bool sound, double top) {
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  ForEachColor(elements, alpha_period, [&](double value) {
    if (!std::isfinite(value)) return;
    low = std::min(low, value);
    high = std::max(high, value);
  });
  const double origin = sound ? 0 : low;
  const double span = sound ? std::max(high, -low) : high - low;
  // Silence and a flat image have no range to stretch.
  if (span <= 0) return;
  ForEachColor(elements, alpha_period,
               [&](T& value) { value = static_cast<T>((value - origin) / span * top); });
}

}  // namespace

absl::StatusOr<client::Dataset> Normalize(client::Dataset dataset, Format format) {
  const bool sound = IsSound(format) || (!IsImage(format) && dataset.audio);
  if (!sound && !IsImage(format) && !dataset.image) {
    return InvalidArgument(
        "--normalize is for sound and images, and neither the input nor the output is one");
  }
  // A TIFF, like an array, holds any type.
  const client::Dtype type = SampleType(dataset, IsImage(format) ? format : Format::kTiff);
  if (!sound && !dataset.image) dataset.image = client::BareImage(dataset.array, type, format);
  const int64_t alpha_period = !sound && dataset.image->alpha ? dataset.array.shape().back() : 0;
  const double top = sound ? 1 : client::WhiteOf(type);

  if (dataset.array.dtype() == v1::DTYPE_FLOAT32) {
    Rescale(dataset.array.elements<float>(), alpha_period, sound, top);
  } else {
    ASSIGN_OR_RETURN(dataset.array, client::ConvertTo(dataset.array, v1::DTYPE_FLOAT64));
    Rescale(dataset.array.elements<double>(), alpha_period, sound, top);
  }
  return dataset;
}

}  // namespace gpulane::cli
