#include "client/formats/elements.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

#include "base/status_macros.h"

namespace gpulane::client {
namespace {

template <typename To, typename From>
To Saturate(From value, int64_t& clipped) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_same_v<To, bool> || std::is_same_v<From, bool>) {
    return static_cast<To>(value);
  } else if constexpr (std::is_floating_point_v<To>) {
    const auto rounded = static_cast<To>(value);
    clipped += std::isinf(rounded) && !std::isinf(value) ? 1 : 0;
    return rounded;
  } else {
    if constexpr (std::is_floating_point_v<From>) {
      value = std::rint(value);
      const double past_max = std::ldexp(1.0, Limits::digits);
      if (value >= static_cast<double>(Limits::min()) && value < past_max)
        return static_cast<To>(value);
    } else if (std::in_range<To>(value)) {
      return static_cast<To>(value);
    }
    ++clipped;
    if (std::isnan(value)) return 0;
    return value > From{0} ? Limits::max() : Limits::min();
  }
}

// The product of the lengths of axes [begin, end).
int64_t Extent(const Shape& shape, int begin, int end) {
  return std::accumulate(shape.begin() + begin, shape.begin() + end, int64_t{1},
                         std::multiplies<>());
}

}  // namespace

absl::StatusOr<Array> ConvertTo(const Array& array, Dtype dtype, int64_t* clipped) {
  if (array.dtype() == dtype) return array;
  ASSIGN_OR_RETURN(Array converted, Array::Allocate(dtype, array.shape()));
  int64_t count = 0;
  Dispatch(array.dtype(), [&]<typename From>() {
    Dispatch(dtype, [&]<typename To>() {
      std::ranges::transform(array.elements<From>(), converted.elements<To>().begin(),
                             [&](From value) { return Saturate<To>(value, count); });
    });
  });
  if (clipped != nullptr) *clipped += count;
  return converted;
}

void WidenHalves(std::span<const uint16_t> halves, float* to) {
  std::ranges::transform(halves, to, [](uint16_t half) { return std::bit_cast<_Float16>(half); });
}

absl::StatusOr<Array> Take(const Array& array, int axis, std::span<const int64_t> positions) {
  Shape shape = array.shape();
  const int64_t length = std::exchange(shape[axis], std::ssize(positions));
  const int64_t outer = Extent(shape, 0, axis);
  const int64_t inner = Extent(shape, axis + 1, array.rank());
  ASSIGN_OR_RETURN(Array taken, Array::Allocate(array.dtype(), shape));
  Dispatch(array.dtype(), [&]<typename T>() {
    const T* from = array.elements<T>().data();
    T* to = taken.elements<T>().data();
    for (int64_t group = 0; group < outer; ++group, from += length * inner) {
      for (const int64_t position : positions) to = std::copy_n(from + position * inner, inner, to);
    }
  });
  return taken;
}

absl::StatusOr<Array> JoinChannels(const Array& left, const Array& right) {
  Shape shape = left.shape();
  shape.back() += right.shape().back();
  ASSIGN_OR_RETURN(Array joined, Array::Allocate(left.dtype(), shape));
  const int64_t rows = Extent(shape, 0, left.rank() - 1);
  Dispatch(left.dtype(), [&]<typename T>() {
    const T* a = left.elements<T>().data();
    const T* b = right.elements<T>().data();
    T* to = joined.elements<T>().data();
    for (int64_t row = 0; row < rows; ++row) {
      to = std::copy_n(a + row * left.shape().back(), left.shape().back(), to);
      to = std::copy_n(b + row * right.shape().back(), right.shape().back(), to);
    }
  });
  return joined;
}

}  // namespace gpulane::client
