#pragma once

namespace gpulane {

// Lends a block's kCount slots in shared memory to places of a larger table, each to the first that
// asks. Atomics on one address take turns, but a crowded place is likely to be among the first.
template <unsigned kCount>
class HotSlots {
 public:
  static constexpr unsigned kNobody = ~0U;

  // `owners` is kCount words of shared memory. Every thread calls this, and then a barrier.
  __device__ explicit HotSlots(unsigned* owners) : owners_(owners) {
    for (unsigned slot = threadIdx.x; slot < kCount; slot += blockDim.x) owners[slot] = kNobody;
  }

  // Neighbouring places have separate slots, and so do those a round number apart.
  __device__ static unsigned SlotOf(unsigned place) {
    return (place + place / kCount * 1237) % kCount;
  }

  // Tells whether the place has its slot.
  __device__ bool Claim(unsigned place) const {
    const unsigned owner = atomicCAS(&owners_[SlotOf(place)], kNobody, place);
    return owner == kNobody || owner == place;
  }

  __device__ unsigned OwnerOf(unsigned slot) const { return owners_[slot]; }

 private:
  unsigned* owners_;
};

}  // namespace gpulane
