// How far integer keys spread, which tells how few of their digits need sorting.
#pragma once

#include <bit>
#include <cstdint>

#include "gpu/ops/contract.h"

namespace gpulane {

inline constexpr TypeSet kIntegerKeys = {TypeKind::kBool, TypeKind::kSigned, TypeKind::kUnsigned};

// The least and the largest of some keys, as order keys.
struct KeyRange {
  uint64_t span() const { return high - low; }
  // Above so many bits, the keys agree.
  int differing_bits() const { return std::bit_width(low ^ high); }

  uint64_t low;
  uint64_t high;
};

// For at least one key. It waits for the stream, and uses 16 bytes of `scratch`.
absl::StatusOr<KeyRange> FindRange(const CudaContext& cuda, const View& keys, void* scratch);

// The same for a radix sort. If a sample shows that every digit is in use, it gives the type's
// range.
absl::StatusOr<KeyRange> FindRangeToSort(const CudaContext& cuda, const View& keys, void* scratch);

}  // namespace gpulane
