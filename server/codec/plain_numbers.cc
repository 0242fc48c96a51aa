#include "server/codec/plain_numbers.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/strings/numbers.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "gpu/array/convert.h"

namespace gpulane::server {
namespace {

// From here on, a double may be the rounding of another integer.
constexpr double kExactLimit = 0x1p53;

bool IsExactInteger(double value) {
  return std::abs(value) < kExactLimit && std::trunc(value) == value;
}

template <typename T>
absl::StatusOr<T> FromInteger(absl::int128 value) {
  if constexpr (kIsHalf<T>) {
    const auto rounded = Convert<T>(static_cast<double>(value));
    if (std::isfinite(static_cast<float>(rounded))) return rounded;
  } else if constexpr (std::is_same_v<T, Bool>) {
    if (value == 0 || value == 1) return static_cast<Bool>(static_cast<int>(value));
  } else if (std::is_floating_point_v<T> || absl::int128(static_cast<T>(value)) == value) {
    return static_cast<T>(value);
  }
  return InvalidArgument(value, " is out of range");
}

template <typename T>
absl::StatusOr<T> FromPlain(const std::string& text) {
  absl::int128 value;
  if (!absl::SimpleAtoi(text, &value)) return InvalidArgument(Quote(text), " is not an integer");
  return FromInteger<T>(value);
}

template <typename T>
absl::StatusOr<T> FromPlain(double value) {
  if constexpr (kIsInexact<T>) {
    const auto rounded = Convert<T>(value);
    if (std::isinf(Convert<double>(rounded)) && !std::isinf(value))
      return InvalidArgument(value, " is out of range");
    return rounded;
  } else {
    if (IsExactInteger(value)) return FromInteger<T>(absl::int128(value));
    return InvalidArgument(value, std::isfinite(value) && std::abs(value) >= kExactLimit
                                      ? " may have been rounded; give it in `integers`"
                                      : " is not a whole number");
  }
}

template <typename Numbers>
absl::StatusOr<std::string> Pack(const Numbers& numbers, std::string_view field, DType dtype) {
  return Dispatch<kOrderedTypes>(dtype, [&]<typename T>() -> absl::StatusOr<std::string> {
    std::string bytes(numbers.size() * sizeof(T), '\0');
    for (int i = 0; i < numbers.size(); ++i) {
      const absl::StatusOr<T> element = FromPlain<T>(numbers[i]);
      if (!element.ok()) {
        return Within(absl::StrCat(field, "[", i, "] as ", NameOf(dtype)), element.status());
      }
      std::memcpy(&bytes[i * sizeof(T)], &*element, sizeof(T));
    }
    return bytes;
  });
}

}  // namespace

DType WeakTypeOf(const v1::Array& array) {
  // As an integer, -0.0 would lose its sign.
  const auto whole = [](double value) {
    return IsExactInteger(value) && !(value == 0 && std::signbit(value));
  };
  if (!std::ranges::all_of(array.values(), whole)) return DType::kFloat64;
  const auto needs_unsigned = [](const std::string& text) {
    uint64_t value = 0;
    return absl::SimpleAtoi(text, &value) && value >> 63 != 0;
  };
  return std::ranges::any_of(array.integers(), needs_unsigned) ? DType::kUint64 : DType::kInt64;
}

absl::StatusOr<std::string> PackNumbers(const v1::Array& array, DType dtype) {
  return array.values().empty() ? Pack(array.integers(), "integers", dtype)
                                : Pack(array.values(), "values", dtype);
}

void UnpackNumbers(const absl::Cord& elements, DType dtype, v1::Array& array) {
  Dispatch<kOrderedTypes>(dtype, [&]<typename T>() {
    std::vector<T> numbers(elements.size() / sizeof(T));
    std::copy(elements.char_begin(), elements.char_end(), reinterpret_cast<char*>(numbers.data()));
    if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
      if (!std::ranges::all_of(numbers,
                               [](T n) { return IsExactInteger(static_cast<double>(n)); })) {
        for (const T number : numbers) array.add_integers(absl::StrCat(number));
        return;
      }
    }
    for (const T number : numbers) array.add_values(Convert<double>(number));
  });
}

}  // namespace gpulane::server
