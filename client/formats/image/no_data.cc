#include "client/formats/image/no_data.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/status_macros.h"
#include "client/formats/elements.h"

namespace gpulane::client {
namespace {

template <typename T>
void MarkAsNan(std::span<T> samples, double value, int64_t alpha_period, int64_t& count) {
  for (int64_t i = 0; i < std::ssize(samples); ++i) {
    if (samples[i] != static_cast<T>(value) || (alpha_period > 0 && (i + 1) % alpha_period == 0))
      continue;
    samples[i] = std::numeric_limits<T>::quiet_NaN();
    ++count;
  }
}

}  // namespace

bool Holds(Dtype dtype, double value) {
  return Dispatch(dtype, [&]<typename T>() {
    using Limits = std::numeric_limits<T>;
    if constexpr (std::is_floating_point_v<T>) {
      return !std::isfinite(value) || std::abs(value) <= Limits::max();
    } else {
      return value == std::trunc(value) && value >= static_cast<double>(Limits::min()) &&
             value < std::ldexp(1.0, Limits::digits);
    }
  });
}

int64_t CountOfValue(const Array& array, double value) {
  if (!Holds(array.dtype(), value)) return 0;
  return Dispatch(array.dtype(), [&]<typename T>() -> int64_t {
    return std::ranges::count(array.elements<T>(), static_cast<T>(value));
  });
}

absl::Status NoDataToNan(Dataset& dataset, const Warn& warn) {
  if (!dataset.image || !dataset.image->no_data) return absl::OkStatus();
  const double value = *dataset.image->no_data;
  if (CountOfValue(dataset.array, value) == 0) return absl::OkStatus();
  const Dtype stored = dataset.array.dtype();
  const bool narrow = stored == v1::DTYPE_FLOAT32 || SizeOf(stored) <= 2;
  ASSIGN_OR_RETURN(const Array floats,
                   ConvertTo(dataset.array, narrow ? v1::DTYPE_FLOAT32 : v1::DTYPE_FLOAT64));
  const int64_t alpha_period = dataset.image->alpha ? dataset.image->channels : 0;
  int64_t count = 0;
  narrow ? MarkAsNan(floats.elements<float>(), value, alpha_period, count)
         : MarkAsNan(floats.elements<double>(), value, alpha_period, count);
  if (count == 0) return absl::OkStatus();
  dataset.array = floats;
  warn(absl::StrCat(count, " samples have its no-data value, ", value,
                    ", which is NaN as a float; reduce --skip-nan leaves NaN out"));
  return absl::OkStatus();
}

absl::StatusOr<int64_t> NanToNoData(Array& array, double value) {
  const auto is_nan = [](auto sample) { return std::isnan(sample); };
  const int64_t count = Dispatch(array.dtype(), [&]<typename T>() -> int64_t {
    return std::ranges::count_if(array.elements<T>(), is_nan);
  });
  if (count == 0) return 0;
  ASSIGN_OR_RETURN(const Array filled, Array::Allocate(v1::DTYPE_FLOAT64, array.shape()));
  const auto fill = [&](auto samples) {
    std::ranges::replace_copy_if(samples, filled.elements<double>().begin(), is_nan, value);
  };
  array.dtype() == v1::DTYPE_FLOAT32 ? fill(array.elements<float>())
                                     : fill(array.elements<double>());
  array = filled;
  return count;
}

}  // namespace gpulane::client
