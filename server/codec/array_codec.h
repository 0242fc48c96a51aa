#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "gpu/array/array_spec.h"
#include "gpulane/v1/array.pb.h"

namespace gpulane::server {

struct DecodedArray {
  ArraySpec spec;
  bool weak = false;
  // All of the elements, or none if they are to follow in chunks.
  absl::Cord elements;
};

inline bool HasPlainNumbers(const v1::Array& array) {
  return !array.values().empty() || !array.integers().empty();
}

// Checks an array that is not a `ref`. With `may_follow`, its elements may be missing.
absl::StatusOr<DecodedArray> DecodeArray(const v1::Array& array, bool may_follow);

// Sets the dtype and the shape.
void EncodeSpec(const ArraySpec& spec, v1::Array& array);

// Sets the elements too, as bytes or as plain numbers.
void EncodeArray(const ArraySpec& spec, const absl::Cord& elements, bool plain, v1::Array& array);

}  // namespace gpulane::server
