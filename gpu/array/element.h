// The C++ types of elements, and what generic code asks of them.
#pragma once

#include <cstdint>
#include <type_traits>

#include "gpu/array/complex.h"
#include "gpu/array/half.h"

namespace gpulane {

// An element of DType::kBool. Callers can send any byte, which a C++ bool must never hold.
enum class Bool : uint8_t { kFalse, kTrue };

template <typename T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, Bfloat16>;

template <typename T>
inline constexpr bool kIsComplex = false;
template <typename T>
inline constexpr bool kIsComplex<Complex<T>> = true;

// NumPy's word for floats of any size, real or complex.
template <typename T>
inline constexpr bool kIsInexact = std::is_floating_point_v<T> || kIsHalf<T> || kIsComplex<T>;

// The type that arithmetic on it gives.
template <typename T>
using Widened = std::conditional_t<kIsHalf<T>, float, T>;

template <typename T>
struct PartType {
  using Type = T;
};
template <typename T>
struct PartType<Complex<T>> {
  using Type = T;
};

// The type of a complex number's parts. Any other is its own.
template <typename T>
using RealOf = PartType<T>::Type;

// The unsigned integer of `kBytes` bytes.
template <int kBytes>
using Unsigned = std::conditional_t<
    kBytes == 1, uint8_t,
    std::conditional_t<kBytes == 2, uint16_t,
                       std::conditional_t<kBytes == 4, uint32_t,
                                          std::conditional_t<kBytes == 8, uint64_t, __uint128_t>>>>;

}  // namespace gpulane
