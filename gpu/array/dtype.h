#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <type_traits>

#include "absl/status/statusor.h"

namespace gpulane {

enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat32,
  kFloat64,
};

// An element of DType::kBool. Callers can send any byte, which a C++ bool must never hold.
enum class Bool : uint8_t { kFalse, kTrue };

// Calls `visit.template operator()<T>()` with the C++ type of `dtype`'s elements.
template <typename Visitor>
decltype(auto) Dispatch(DType dtype, Visitor&& visit) {
  switch (dtype) {
    case DType::kBool: return visit.template operator()<Bool>();
    case DType::kInt8: return visit.template operator()<int8_t>();
    case DType::kInt16: return visit.template operator()<int16_t>();
    case DType::kInt32: return visit.template operator()<int32_t>();
    case DType::kInt64: return visit.template operator()<int64_t>();
    case DType::kUint8: return visit.template operator()<uint8_t>();
    case DType::kUint16: return visit.template operator()<uint16_t>();
    case DType::kUint32: return visit.template operator()<uint32_t>();
    case DType::kUint64: return visit.template operator()<uint64_t>();
    case DType::kFloat32: return visit.template operator()<float>();
    case DType::kFloat64: return visit.template operator()<double>();
  }
  std::abort();
}

// The unsigned integer of `kBytes` bytes.
template <int kBytes>
using Unsigned = std::conditional_t<
    kBytes == 1, uint8_t,
    std::conditional_t<kBytes == 2, uint16_t, std::conditional_t<kBytes == 4, uint32_t, uint64_t>>>;

constexpr bool IsFloat(DType dtype) { return dtype >= DType::kFloat32; }
constexpr bool IsSigned(DType dtype) { return dtype >= DType::kInt8 && dtype <= DType::kInt64; }
constexpr bool IsUnsigned(DType dtype) { return dtype >= DType::kUint8 && dtype <= DType::kUint64; }

// Bytes in an element.
constexpr int SizeOf(DType dtype) {
  switch (dtype) {
    case DType::kBool:
    case DType::kInt8:
    case DType::kUint8: return 1;
    case DType::kInt16:
    case DType::kUint16: return 2;
    case DType::kInt32:
    case DType::kUint32:
    case DType::kFloat32: return 4;
    default: return 8;
  }
}

// For code that only moves elements: calls `visit.template operator()<Bits>()` with the unsigned
// integer of their size.
template <typename Visitor>
decltype(auto) DispatchBits(DType dtype, Visitor&& visit) {
  switch (SizeOf(dtype)) {
    case 1: return visit.template operator()<uint8_t>();
    case 2: return visit.template operator()<uint16_t>();
    case 4: return visit.template operator()<uint32_t>();
    default: return visit.template operator()<uint64_t>();
  }
}

// NumPy's name.
std::string_view NameOf(DType dtype);

// NumPy 2's promotion, except that uint64 with a signed integer is an error, not float64.
absl::StatusOr<DType> Promote(DType a, DType b);

// The float type in which data of `dtype` is divided, say.
constexpr DType FloatFor(DType dtype) {
  return IsFloat(dtype) ? dtype : SizeOf(dtype) <= 2 ? DType::kFloat32 : DType::kFloat64;
}

// The type to compute in when data of `typed` meets weak numbers of `weak`'s kind.
DType PromoteWeak(DType typed, DType weak);

}  // namespace gpulane
