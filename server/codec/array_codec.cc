#include "server/codec/array_codec.h"

#include <algorithm>
#include <array>

#include "base/status_macros.h"
#include "server/codec/enum_codec.h"
#include "server/codec/plain_numbers.h"

namespace gpulane::server {
namespace {

absl::StatusOr<DecodedArray> DecodeStored(const v1::Array& array,
                                          const CallerResources& resources) {
  ASSIGN_OR_RETURN(const ArrayStore::Entry entry, resources.Find(array.handle()));
  const ArraySpec& spec = entry.array->spec();
  if (array.dtype() != v1::DTYPE_UNSPECIFIED || !array.shape().empty()) {
    ASSIGN_OR_RETURN(const ArraySpec said, DecodeSpec(array.dtype(), array.shape()));
    if (said.dtype != spec.dtype || said.shape != spec.shape) {
      return InvalidArgument("dtype and shape say ", said.ToString(), " but the stored array is ",
                             spec.ToString());
    }
  }
  ASSIGN_OR_RETURN(ExternalMemory origin, entry.array->Read());
  return DecodedArray{.spec = spec, .weak = array.weak(), .origin = std::move(origin)};
}

absl::StatusOr<DecodedArray> DecodeShared(const v1::Array& array,
                                          const CallerResources& resources) {
  ASSIGN_OR_RETURN(const ArraySpec spec, DecodeSpec(array.dtype(), array.shape()));
  if (array.region().length() != spec.bytes()) {
    return InvalidArgument("region.length is ", array.region().length(), " but ", spec.ToString(),
                           " needs ", spec.bytes());
  }
  ASSIGN_OR_RETURN(ExternalMemory origin, Within("region", resources.Find(array.region())));
  return DecodedArray{.spec = spec, .weak = array.weak(), .origin = std::move(origin)};
}

}  // namespace

absl::StatusOr<ArraySpec> DecodeSpec(v1::Dtype dtype,
                                     const google::protobuf::RepeatedField<int64_t>& shape) {
  ASSIGN_OR_RETURN(const std::optional<DType> type, DecodeDtype(dtype));
  if (!type) return InvalidArgument("dtype is required");
  ArraySpec spec{*type, {shape.begin(), shape.end()}};
  RETURN_IF_ERROR(spec.Validate());
  return spec;
}

v1::StoredArray EncodeStored(const ArrayStore::Entry& entry) {
  const ArraySpec& spec = entry.array->spec();
  v1::StoredArray message;
  message.set_handle(entry.handle);
  message.set_dtype(EncodeDtype(spec.dtype));
  message.mutable_shape()->Assign(spec.shape.begin(), spec.shape.end());
  message.set_device(entry.array->device());
  message.set_missing_bytes(entry.array->missing_bytes());
  message.set_expiry_seconds(std::chrono::duration<double>(entry.expiry).count());
  return message;
}

absl::StatusOr<DecodedArray> DecodeArray(const v1::Array& array, const CallerResources& resources,
                                         bool may_follow) {
  if (!array.ref().empty())
    return InvalidArgument("ref is allowed only in an operation's own arrays");
  const std::array sources = {!array.data().empty(), !array.values().empty(),
                              !array.integers().empty(), !array.handle().empty(),
                              array.has_region()};
  if (std::ranges::count(sources, true) > 1) {
    return InvalidArgument("give only one of data, values, integers, handle and region");
  }
  if (!array.handle().empty()) return DecodeStored(array, resources);
  if (array.has_region()) return DecodeShared(array, resources);
  const int numbers = array.values_size() + array.integers_size();
  if (numbers > kMaxPlainNumbers) {
    return InvalidArgument("has ", numbers, " plain numbers; past ", kMaxPlainNumbers,
                           ", use data");
  }
  ASSIGN_OR_RETURN(const std::optional<DType> dtype, DecodeDtype(array.dtype()));
  if (!dtype && numbers == 0) return InvalidArgument("needs values, or a dtype, a shape and data");

  DecodedArray decoded{.weak = array.weak() || !dtype, .elements = array.data()};
  ArraySpec& spec = decoded.spec;
  spec.dtype = dtype.value_or(WeakTypeOf(array));
  spec.shape.assign(array.shape().begin(), array.shape().end());
  const int parts = IsComplex(spec.dtype) ? 2 : 1;
  if (numbers > 0 && spec.shape.empty()) spec.shape = {CeilDiv(numbers, parts)};
  RETURN_IF_ERROR(spec.Validate());

  if (numbers > 0) {
    if (numbers != parts * spec.count()) {
      return InvalidArgument("has ", numbers, " numbers but ", spec.ToString(), " needs ",
                             parts * spec.count());
    }
    ASSIGN_OR_RETURN(decoded.elements, PackNumbers(array, RealFor(spec.dtype)));
  } else if (std::ssize(array.data()) != spec.bytes() && !(may_follow && array.data().empty())) {
    return InvalidArgument("data has ", array.data().size(), " bytes but ", spec.ToString(),
                           " needs ", spec.bytes());
  }
  return decoded;
}

void EncodeSpec(const ArraySpec& spec, v1::Array& array) {
  array.set_dtype(EncodeDtype(spec.dtype));
  array.mutable_shape()->Assign(spec.shape.begin(), spec.shape.end());
}

void EncodeArray(const ArraySpec& spec, const absl::Cord& elements, bool plain, v1::Array& array) {
  EncodeSpec(spec, array);
  if (plain) {
    UnpackNumbers(elements, RealFor(spec.dtype), array);
  } else {
    array.set_data(elements);
  }
}

}  // namespace gpulane::server
