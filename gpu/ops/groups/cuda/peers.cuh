#pragma once

#include <cub/util_ptx.cuh>

#include "gpu/device/cuda/launch.cuh"

namespace gpulane {

__device__ inline bool IsFirstOf(unsigned peers) {
  return static_cast<int>(threadIdx.x % kWarp) == __ffs(peers) - 1;
}

// Gives the first of the lanes in `peers` the state of them all, by a tree. All lanes call it.
template <typename Monoid, typename State>
__device__ State FoldPeers(State state, unsigned peers) {
  const unsigned lane = threadIdx.x % kWarp;
  int rank = __popc(peers << (kWarp - 1 - lane) << 1);
  unsigned later = peers & (~1U << lane);
  for (; __any_sync(~0U, later != 0); rank /= 2) {
    const State next = cub::ShuffleIndex<kWarp>(state, (__ffs(later) - 1) & (kWarp - 1), ~0U);
    if (later != 0) state = Monoid::Combine(state, next);
    later &= ~__ballot_sync(~0U, rank % 2 != 0);
  }
  return state;
}

}  // namespace gpulane
