#pragma once

#include <functional>

namespace gpulane {

// That in which GPUs differ, and which changes what gpulane does.
struct CudaTraits {
  // Some virtual GPUs have no stream-ordered memory pools.
  bool has_pools = true;
  // The most shared memory that a block can ask for.
  int max_shared_bytes = 0;
  // How many times longer arithmetic takes in float64 than in float32.
  int float64_slowness = 2;
};

// Changes what a GPU has reported, so that it stands in for a lesser one.
using CudaTraitsFilter = std::function<void(CudaTraits&)>;

}  // namespace gpulane
