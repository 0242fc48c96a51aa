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

// Through the compiler's own type, `Native`.
template <typename Half, typename Native>
absl::StatusOr<Array> ToHalves(const Array& array, int64_t& clipped) {
  ASSIGN_OR_RETURN(Array halves, Array::Allocate(DtypeOf<Half>(), array.shape()));
  Dispatch(array.dtype(), [&]<typename From>() {
    std::ranges::transform(
        array.elements<From>(), halves.elements<Half>().begin(), [&](From value) {
          using Exact = std::conditional_t<std::is_integral_v<From>, long double, From>;
          const auto rounded = static_cast<Native>(static_cast<Exact>(value));
          clipped += std::isinf(static_cast<float>(rounded)) && !std::isinf(value) ? 1 : 0;
          return std::bit_cast<Half>(rounded);
        });
  });
  return halves;
}

absl::StatusOr<Array> ToComplex(const Array& array, Dtype dtype, int64_t& clipped) {
  ASSIGN_OR_RETURN(Array parts, ConvertTo(array.Parts(), PartOf(dtype), &clipped));
  if (!IsComplex(array.dtype())) {
    parts = parts.Reshaped({parts.count(), 1});
    ASSIGN_OR_RETURN(const Array zeros, Array::Allocate(parts.dtype(), parts.shape()));
    std::ranges::fill(zeros.bytes(), 0);
    ASSIGN_OR_RETURN(parts, JoinChannels(parts, zeros));
  }
  return Reinterpreted(parts, dtype, array.shape());
}

// The product of the lengths of axes [begin, end).
int64_t Extent(const Shape& shape, int begin, int end) {
  return std::accumulate(shape.begin() + begin, shape.begin() + end, int64_t{1},
                         std::multiplies<>());
}

}  // namespace

absl::StatusOr<Array> ConvertTo(const Array& array, Dtype dtype, int64_t* clipped) {
  if (array.dtype() == dtype) return array.AsWidening(false);
  int64_t ignored = 0;
  int64_t& count = clipped != nullptr ? *clipped : ignored;
  ASSIGN_OR_RETURN(const Array wide, array.Widened());
  if (IsComplex(dtype)) return ToComplex(wide, dtype, count);
  RETURN_IF_ERROR(CheckReal(wide));
  if (dtype == v1::DTYPE_FLOAT16) return ToHalves<Float16, _Float16>(wide, count);
  if (dtype == v1::DTYPE_BFLOAT16) return ToHalves<Bfloat16, __bf16>(wide, count);
  ASSIGN_OR_RETURN(Array converted, Array::Allocate(dtype, wide.shape()));
  Dispatch(wide.dtype(), [&]<typename From>() {
    Dispatch(dtype, [&]<typename To>() {
      int64_t own = 0;
      std::ranges::transform(wide.elements<From>(), converted.elements<To>().begin(),
                             [&](From value) { return Saturate<To>(value, own); });
      count += own;
    });
  });
  return converted;
}

absl::Status CheckReal(const Array& array) {
  if (!IsComplex(array.dtype())) return absl::OkStatus();
  return InvalidArgument("this needs real numbers, not ", array.ToString(),
                         "; add one of the steps abs, real and imag");
}

Array Reinterpreted(const Array& array, Dtype dtype, Shape shape) {
  return Array::Wrap(dtype, std::move(shape),
                     {std::make_shared<Array>(array), array.bytes().data()});
}

absl::StatusOr<Array> Take(const Array& array, int axis, std::span<const int64_t> positions) {
  Shape shape = array.shape();
  const int64_t length = std::exchange(shape[axis], std::ssize(positions));
  const int64_t outer = Extent(shape, 0, axis);
  const int64_t inner = Extent(shape, axis + 1, array.rank());
  ASSIGN_OR_RETURN(Array taken, Array::Allocate(array.dtype(), shape));
  DispatchAny(array.dtype(), [&]<typename T>() {
    const T* from = array.elements<T>().data();
    T* to = taken.elements<T>().data();
    for (int64_t group = 0; group < outer; ++group, from += length * inner) {
      for (const int64_t position : positions) to = std::copy_n(from + position * inner, inner, to);
    }
  });
  return taken.AsWidening(array.widens());
}

absl::StatusOr<Array> JoinChannels(const Array& left, const Array& right) {
  Shape shape = left.shape();
  shape.back() += right.shape().back();
  ASSIGN_OR_RETURN(Array joined, Array::Allocate(left.dtype(), shape));
  const int64_t rows = Extent(shape, 0, left.rank() - 1);
  DispatchAny(left.dtype(), [&]<typename T>() {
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
