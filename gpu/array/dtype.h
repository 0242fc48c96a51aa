// The types of elements. Sizes, promotion and dispatch all follow from kTypeTable.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "absl/status/statusor.h"
#include "gpu/array/element.h"

namespace gpulane {

// Each has its number in the contract. Their order means nothing.
enum class DType : uint8_t {
  kBool = 1,
  kInt8 = 2,
  kInt16 = 3,
  kInt32 = 4,
  kInt64 = 5,
  kUint8 = 6,
  kUint16 = 7,
  kUint32 = 8,
  kUint64 = 9,
  kFloat32 = 10,
  kFloat64 = 11,
  kFloat16 = 12,
  kBfloat16 = 13,
  kComplex64 = 14,
  kComplex128 = 15,
};

// With its size, this tells a type. The floats are those of 32 and 64 bits, and the two of 16 bits
// are called halves.
enum class TypeKind : uint8_t { kBool, kSigned, kUnsigned, kFloat, kFloat16, kBfloat16, kComplex };

struct TypeInfo {
  DType dtype;
  // NumPy's.
  std::string_view name;
  TypeKind kind;
  // The type that it computes in where floats are needed, as for a division.
  DType float_type;
  // Bytes in an element.
  int size;
};

template <typename T>
struct TypeRow : TypeInfo {
  using Element = T;

  constexpr TypeRow(DType dtype, std::string_view name, TypeKind kind, DType float_type)
      : TypeInfo{dtype, name, kind, float_type, sizeof(T)} {}
};

inline constexpr std::tuple kTypeTable = {
    TypeRow<Bool>(DType::kBool, "bool", TypeKind::kBool, DType::kFloat32),
    TypeRow<int8_t>(DType::kInt8, "int8", TypeKind::kSigned, DType::kFloat32),
    TypeRow<int16_t>(DType::kInt16, "int16", TypeKind::kSigned, DType::kFloat32),
    TypeRow<int32_t>(DType::kInt32, "int32", TypeKind::kSigned, DType::kFloat64),
    TypeRow<int64_t>(DType::kInt64, "int64", TypeKind::kSigned, DType::kFloat64),
    TypeRow<uint8_t>(DType::kUint8, "uint8", TypeKind::kUnsigned, DType::kFloat32),
    TypeRow<uint16_t>(DType::kUint16, "uint16", TypeKind::kUnsigned, DType::kFloat32),
    TypeRow<uint32_t>(DType::kUint32, "uint32", TypeKind::kUnsigned, DType::kFloat64),
    TypeRow<uint64_t>(DType::kUint64, "uint64", TypeKind::kUnsigned, DType::kFloat64),
    TypeRow<float>(DType::kFloat32, "float32", TypeKind::kFloat, DType::kFloat32),
    TypeRow<double>(DType::kFloat64, "float64", TypeKind::kFloat, DType::kFloat64),
    TypeRow<Float16>(DType::kFloat16, "float16", TypeKind::kFloat16, DType::kFloat32),
    TypeRow<Bfloat16>(DType::kBfloat16, "bfloat16", TypeKind::kBfloat16, DType::kFloat32),
    TypeRow<Complex<float>>(DType::kComplex64, "complex64", TypeKind::kComplex, DType::kComplex64),
    TypeRow<Complex<double>>(DType::kComplex128, "complex128", TypeKind::kComplex,
                             DType::kComplex128),
};

// The same rows, to loop over.
inline constexpr auto kAllTypes = std::apply(
    [](const auto&... rows) { return std::array<TypeInfo, sizeof...(rows)>{rows...}; }, kTypeTable);

// These are for the host. A kernel is given an ElementType.
const TypeInfo& InfoOf(DType dtype);
inline std::string_view NameOf(DType dtype) { return InfoOf(dtype).name; }
inline int SizeOf(DType dtype) { return InfoOf(dtype).size; }
inline DType FloatFor(DType dtype) { return InfoOf(dtype).float_type; }
inline bool IsFloat(DType dtype) { return InfoOf(dtype).kind == TypeKind::kFloat; }
inline bool IsSigned(DType dtype) { return InfoOf(dtype).kind == TypeKind::kSigned; }
inline bool IsUnsigned(DType dtype) { return InfoOf(dtype).kind == TypeKind::kUnsigned; }
inline bool IsComplex(DType dtype) { return InfoOf(dtype).kind == TypeKind::kComplex; }
inline bool IsHalf(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBfloat16; }
inline bool IsInexact(DType dtype) { return IsFloat(dtype) || IsHalf(dtype) || IsComplex(dtype); }

// As Widened<T> and RealOf<T>.
inline DType WidenedType(DType dtype) { return IsHalf(dtype) ? DType::kFloat32 : dtype; }
DType RealFor(DType dtype);
// The least complex type that holds it, and the type in which to accumulate it.
DType ComplexFor(DType dtype);
inline DType DoubleFor(DType dtype) {
  return IsComplex(dtype) ? DType::kComplex128 : DType::kFloat64;
}

// The type that has this number in the contract, if any has.
std::optional<DType> DTypeFromWire(int number);

// What a kernel needs to know of a type that it learns only at run time, in one byte.
struct ElementType {
  static ElementType Of(DType dtype);

  bool operator==(const ElementType&) const = default;

  TypeKind kind : 3;
  uint8_t size : 5;
};

// The types of some kinds. Each operation names those that it takes, so none meets a new kind
// unprepared.
struct TypeSet {
  constexpr TypeSet(std::initializer_list<TypeKind> kinds) {
    for (const TypeKind kind : kinds) bits |= 1U << static_cast<unsigned>(kind);
  }

  constexpr TypeSet operator|(TypeSet other) const {
    other.bits |= bits;
    return other;
  }

  constexpr bool Has(TypeKind kind) const { return (bits >> static_cast<unsigned>(kind) & 1) != 0; }
  bool Has(DType dtype) const { return Has(InfoOf(dtype).kind); }

  // The first row of the table from `row` on that is one of these, or the table's size.
  constexpr size_t RowFrom(size_t row) const {
    while (row < kAllTypes.size() && !Has(kAllTypes[row].kind)) ++row;
    return row;
  }

  // The names of its types.
  std::string ToString() const;

  unsigned bits = 0;
};

inline constexpr TypeSet kRealNumbers = {TypeKind::kSigned, TypeKind::kUnsigned, TypeKind::kFloat};
inline constexpr TypeSet kRealsAndBool = kRealNumbers | TypeSet{TypeKind::kBool};
inline constexpr TypeSet kHalves = {TypeKind::kFloat16, TypeKind::kBfloat16};
inline constexpr TypeSet kComplexNumbers = {TypeKind::kComplex};
inline constexpr TypeSet kOrderedTypes = kRealsAndBool | kHalves;
inline constexpr TypeSet kAnyType = kOrderedTypes | kComplexNumbers;

// Calls `visit.template operator()<T>()` with the C++ type of `dtype`, which is one of kSet.
template <TypeSet kSet, size_t kRow = kSet.RowFrom(0), typename Visitor>
decltype(auto) Dispatch(DType dtype, Visitor&& visit) {
  if (dtype != std::get<kRow>(kTypeTable).dtype) {
    constexpr size_t kNext = kSet.RowFrom(kRow + 1);
    if constexpr (kNext < kAllTypes.size()) return Dispatch<kSet, kNext>(dtype, visit);
    std::abort();
  }
  return visit
      .template operator()<typename std::tuple_element_t<kRow, decltype(kTypeTable)>::Element>();
}

// For code that only moves elements: calls `visit.template operator()<Bits>()` with the unsigned
// integer of their size.
template <typename Visitor>
decltype(auto) DispatchBits(DType dtype, Visitor&& visit) {
  return Dispatch<kAnyType>(dtype, [&]<typename T>() -> decltype(auto) {
    static_assert(sizeof(Unsigned<sizeof(T)>) == sizeof(T));
    return visit.template operator()<Unsigned<sizeof(T)>>();
  });
}

// NumPy 2's promotion, except that uint64 with a signed integer is an error, not float64.
absl::StatusOr<DType> Promote(DType a, DType b);

// The type to compute in when data of `typed` meets weak numbers of `weak`'s kind.
DType PromoteWeak(DType typed, DType weak);

}  // namespace gpulane
