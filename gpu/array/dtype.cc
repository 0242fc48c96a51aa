#include "gpu/array/dtype.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/status_macros.h"

namespace gpulane {

std::string_view NameOf(DType dtype) {
  static constexpr std::array kNames = {"bool",   "int8",   "int16",  "int32",   "int64",  "uint8",
                                        "uint16", "uint32", "uint64", "float32", "float64"};
  return kNames[static_cast<size_t>(dtype)];
}

absl::StatusOr<DType> Promote(DType a, DType b) {
  // The enumerators run bool, signed, unsigned, float, each by size.
  if (a > b) std::swap(a, b);
  if (b == DType::kFloat32) return IsFloat(a) || SizeOf(a) <= 2 ? b : DType::kFloat64;
  if (!IsSigned(a) || !IsUnsigned(b)) return b;
  switch (b) {
    case DType::kUint8: return std::max(a, DType::kInt16);
    case DType::kUint16: return std::max(a, DType::kInt32);
    case DType::kUint32: return DType::kInt64;
    default:
      return InvalidArgument("no type holds both uint64 and ", NameOf(a), "; cast one first");
  }
}

DType PromoteWeak(DType typed, DType weak) {
  if (IsFloat(typed) || IsFloat(weak)) return FloatFor(typed);
  return typed == DType::kUint64 ? typed : DType::kInt64;
}

}  // namespace gpulane
