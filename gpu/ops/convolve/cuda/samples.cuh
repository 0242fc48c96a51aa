#pragma once

#include <cstdint>
#include <type_traits>

#include "gpu/ops/contract.h"

namespace gpulane {

// A convolution's input on the device, for the kernels that can also read bytes as floats.
template <typename T>
struct Samples {
  // From the element at `offset`.
  explicit Samples(const View& view, int64_t offset = 0)
      : data(view.as<char>() + offset * SizeOf(view.spec.dtype)),
        bytes(view.spec.dtype == DType::kUint8) {}
  explicit Samples(const T* elements) : data(elements) {}

  // Calls visit() with a pointer of the elements' type.
  template <typename Visitor>
  __device__ __forceinline__ void Visit(Visitor visit) const {
    if constexpr (std::is_same_v<T, float>) {
      if (bytes) return visit(static_cast<const uint8_t*>(data));
    }
    visit(static_cast<const T*>(data));
  }

  const void* data;
  bool bytes = false;
};

}  // namespace gpulane
