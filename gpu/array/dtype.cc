#include "gpu/array/dtype.h"

#include "absl/log/check.h"
#include "base/status_macros.h"

namespace gpulane {
namespace {

constexpr auto kByNumber = [] {
  std::array<const TypeInfo*, 256> rows = {};
  for (const TypeInfo& type : kAllTypes) rows[static_cast<uint8_t>(type.dtype)] = &type;
  return rows;
}();

// Whether NumPy counts the cast as safe.
bool Holds(const TypeInfo& to, const TypeInfo& from) {
  if (from.kind == TypeKind::kBool) return true;
  switch (to.kind) {
    case TypeKind::kBool: return false;
    case TypeKind::kUnsigned: return from.kind == to.kind && to.size >= from.size;
    case TypeKind::kSigned:
      return from.kind == to.kind ? to.size >= from.size
                                  : from.kind == TypeKind::kUnsigned && to.size > from.size;
    case TypeKind::kFloat16:
    case TypeKind::kBfloat16: return from.kind == to.kind || from.size == 1;
    case TypeKind::kFloat:
      return from.kind != TypeKind::kComplex && to.size >= SizeOf(from.float_type);
    case TypeKind::kComplex: return to.size >= SizeOf(ComplexFor(from.dtype));
  }
  std::abort();
}

}  // namespace

const TypeInfo& InfoOf(DType dtype) {
  const TypeInfo* info = kByNumber[static_cast<uint8_t>(dtype)];
  CHECK(info != nullptr);
  return *info;
}

DType RealFor(DType dtype) {
  if (!IsComplex(dtype)) return dtype;
  return dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}

DType ComplexFor(DType dtype) {
  return RealFor(FloatFor(dtype)) == DType::kFloat32 ? DType::kComplex64 : DType::kComplex128;
}

ElementType ElementType::Of(DType dtype) {
  ElementType type = {};
  type.kind = InfoOf(dtype).kind;
  type.size = SizeOf(dtype);
  return type;
}

std::optional<DType> DTypeFromWire(int number) {
  if (number < 0 || number >= std::ssize(kByNumber) || kByNumber[number] == nullptr)
    return std::nullopt;
  return kByNumber[number]->dtype;
}

std::string TypeSet::ToString() const {
  std::string names;
  for (const TypeInfo& type : kAllTypes) {
    if (Has(type.dtype)) absl::StrAppend(&names, names.empty() ? "" : ", ", type.name);
  }
  return names;
}

absl::StatusOr<DType> Promote(DType a, DType b) {
  if (Holds(InfoOf(a), InfoOf(b))) return a;
  if (Holds(InfoOf(b), InfoOf(a))) return b;
  const bool floats = IsInexact(a) || IsInexact(b);
  const TypeInfo* least = nullptr;
  for (const TypeInfo& type : kAllTypes) {
    if (IsInexact(type.dtype) != floats || !Holds(type, InfoOf(a)) || !Holds(type, InfoOf(b)))
      continue;
    if (least == nullptr || type.size < least->size) least = &type;
  }
  if (least != nullptr) return least->dtype;
  return InvalidArgument("no type holds both ", NameOf(a), " and ", NameOf(b), "; cast one first");
}

DType PromoteWeak(DType typed, DType weak) {
  if (IsComplex(weak)) return ComplexFor(typed);
  if (IsInexact(typed) || IsInexact(weak)) return FloatFor(typed);
  return typed == DType::kUint64 ? typed : DType::kInt64;
}

}  // namespace gpulane
