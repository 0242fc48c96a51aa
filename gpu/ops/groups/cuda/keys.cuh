#pragma once

#include "gpu/array/order_key.h"
#include "gpu/device/cuda/packets.cuh"
#include "gpu/ops/sort/key_range.h"

namespace gpulane {

// Integer keys, as places in a table of up to 2^32 that begins with the least. Only their size
// matters for that, so a kernel need not be compiled for each type.
struct PlacesOfKeys {
  // `base` is the order key of the first place.
  PlacesOfKeys(const View& keys, uint64_t base)
      : data(keys.data),
        type(ElementType::Of(keys.spec.dtype)),
        first(type.kind == TypeKind::kSigned ? base ^ uint64_t{1} << (8 * type.size - 1) : base) {}

  // T has the keys' size, and is Bool if they are.
  template <typename T>
  __device__ unsigned PlaceOf(T key) const {
    return static_cast<OrderKey<T>>(Convert<OrderKey<T>>(key) - first);
  }

  __device__ unsigned At(int64_t position) const {
    unsigned place[1];
    Load({position}, place);
    return place[0];
  }

  template <int kCount>
  __device__ void Load(const int64_t (&positions)[kCount], unsigned (&places)[kCount]) const {
    const auto load = [&]<typename T>(T) {
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        places[i] = PlaceOf(ReadOnce(static_cast<const T*>(data) + positions[i]));
    };
    if (type.size == 8) return load(uint64_t{});
    if (type.size == 4) return load(uint32_t{});
    if (type.size == 2) return load(uint16_t{});
    return type.kind == TypeKind::kBool ? load(Bool{}) : load(uint8_t{});
  }

  const void* data;
  ElementType type;
  // The bits of the first place's key.
  uint64_t first;
};

}  // namespace gpulane
