#pragma once

#include <type_traits>

#include "gpu/array/host_device.h"

namespace gpulane {

// a * b, which a GPU does not then fuse with an addition. So a formula rounds as it does in NumPy.
template <typename T>
GPULANE_HOST_DEVICE T RoundedProduct(T a, T b) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, float>) {
    return __fmul_rn(a, b);
  } else {
    return __dmul_rn(a, b);
  }
#else
  return a * b;
#endif
}

}  // namespace gpulane
