#pragma once

#include <thrust/iterator/transform_iterator.h>

#include <cstdint>

namespace gpulane {

// Any byte but 0 counts once.
template <typename Number>
struct IsTrue {
  __host__ __device__ Number operator()(uint8_t byte) const { return byte != 0; }
};

// A bool array's elements, each as 0 or 1.
template <typename Number = bool>
auto Truths(const void* condition) {
  return thrust::make_transform_iterator(static_cast<const uint8_t*>(condition), IsTrue<Number>());
}

}  // namespace gpulane
