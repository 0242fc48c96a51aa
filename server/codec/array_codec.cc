#include "server/codec/array_codec.h"

#include "base/status_macros.h"
#include "server/codec/enum_codec.h"
#include "server/codec/plain_numbers.h"

namespace gpulane::server {

static_assert(FollowsOrder(v1::DTYPE_UINT8, DType::kUint8) &&
              FollowsOrder(v1::Dtype_MAX, DType::kFloat64));

absl::StatusOr<DecodedArray> DecodeArray(const v1::Array& array, bool may_follow) {
  if (!array.ref().empty())
    return InvalidArgument("ref is allowed only in an operation's own arrays");
  if (int{!array.data().empty()} + int{!array.values().empty()} + int{!array.integers().empty()} >
      1) {
    return InvalidArgument("give only one of data, values and integers");
  }
  const int numbers = array.values_size() + array.integers_size();
  if (numbers > kMaxPlainNumbers) {
    return InvalidArgument("has ", numbers, " plain numbers; past ", kMaxPlainNumbers,
                           ", use data");
  }
  const bool typed = array.dtype() != v1::DTYPE_UNSPECIFIED;
  if (!typed && numbers == 0) return InvalidArgument("needs values, or a dtype, a shape and data");

  DecodedArray decoded{.weak = array.weak() || !typed, .elements = array.data()};
  ArraySpec& spec = decoded.spec;
  ASSIGN_OR_RETURN(spec.dtype, DecodeEnum("dtype", array.dtype(), WeakTypeOf(array)));
  spec.shape.assign(array.shape().begin(), array.shape().end());
  if (numbers > 0 && spec.shape.empty()) spec.shape = {numbers};
  RETURN_IF_ERROR(spec.Validate());

  if (numbers > 0) {
    if (numbers != spec.count()) {
      return InvalidArgument("has ", numbers, " numbers but ", spec.ToString(), " needs ",
                             spec.count());
    }
    ASSIGN_OR_RETURN(decoded.elements, PackNumbers(array, spec.dtype));
  } else if (std::ssize(array.data()) != spec.bytes() && !(may_follow && array.data().empty())) {
    return InvalidArgument("data has ", array.data().size(), " bytes but ", spec.ToString(),
                           " needs ", spec.bytes());
  }
  return decoded;
}

void EncodeSpec(const ArraySpec& spec, v1::Array& array) {
  array.set_dtype(EncodeEnum<v1::Dtype>(spec.dtype));
  array.mutable_shape()->Assign(spec.shape.begin(), spec.shape.end());
}

void EncodeArray(const ArraySpec& spec, const absl::Cord& elements, bool plain, v1::Array& array) {
  EncodeSpec(spec, array);
  if (plain) {
    UnpackNumbers(elements, spec.dtype, array);
  } else {
    array.set_data(elements);
  }
}

}  // namespace gpulane::server
