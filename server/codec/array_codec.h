#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "gpu/array/array_spec.h"
#include "server/codec/caller_resources.h"

namespace gpulane::server {

struct DecodedArray {
  ArraySpec spec;
  bool weak = false;
  // It is of a 16-bit float type, and steps get it as float32.
  bool widen = false;
  // All of the elements, or none if they are to follow in chunks.
  absl::Cord elements;
  // Where they are instead, for a handle or a region.
  std::optional<ExternalMemory> origin;
  // Planning gets to read its elements.
  bool constant = false;
};

inline bool HasPlainNumbers(const v1::Array& array) {
  return !array.values().empty() || !array.integers().empty();
}

// Checks an array that is not a `ref`. With `may_follow`, its elements may be missing.
absl::StatusOr<DecodedArray> DecodeArray(const v1::Array& array, const CallerResources& resources,
                                         bool may_follow);

absl::StatusOr<ArraySpec> DecodeSpec(v1::Dtype dtype,
                                     const google::protobuf::RepeatedField<int64_t>& shape);

v1::StoredArray EncodeStored(const ArrayStore::Entry& entry);

// Sets the dtype and the shape.
void EncodeSpec(const ArraySpec& spec, v1::Array& array);

// Sets the elements too, as bytes or as plain numbers.
void EncodeArray(const ArraySpec& spec, const absl::Cord& elements, bool plain, v1::Array& array);

}  // namespace gpulane::server
