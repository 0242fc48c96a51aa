#pragma once

#include <algorithm>
#include <bit>

#include "base/status_macros.h"
#include "gpu/array/order_key.h"
#include "gpu/ops/sort/key_range.h"
#include "gpu/ops/sort/sort.h"

namespace gpulane {

// Turns elements into unsigned keys that ascend in the order asked for, and back.
template <typename T>
struct Coding {
  // Wide integers are counted from the first in that order, so that only `bits` need sorting.
  static constexpr bool kIsRanged = std::is_integral_v<T> && sizeof(T) >= 4;

  // It may wait for the stream, and use 16 bytes of `scratch`.
  static absl::StatusOr<Coding> For(const CudaContext& cuda, const Sort& op, const View& keys,
                                    void* scratch) {
    Coding coding{op.descending};
    if constexpr (kIsRanged) {
      ASSIGN_OR_RETURN(const KeyRange range, FindRangeToSort(cuda, keys, scratch));
      coding.Narrow(range);
    }
    return coding;
  }

  void Narrow(KeyRange range) {
    base = static_cast<OrderKey<T>>(descending ? ~range.high : range.low);
    bits = std::max(1, std::bit_width(range.span()));
  }

  bool descending;
  OrderKey<T> base = 0;
  int bits = 8 * sizeof(T);
};

template <typename T>
struct Encode {
  Coding<T> coding;
  __device__ OrderKey<T> operator()(T value) const {
    return ToOrderKey(value, coding.descending) - coding.base;
  }
};

template <typename T>
struct Decode {
  Coding<T> coding;
  __device__ T operator()(OrderKey<T> key) const {
    return FromOrderKey<T>(key + coding.base, coding.descending);
  }
};

}  // namespace gpulane
