// Reading and writing up to 16 bytes at once, without which narrow elements do not fill the bus.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "gpu/array/element.h"
#include "gpu/device/cuda/launch.cuh"

namespace gpulane {

// Neighbouring elements that move in one access.
template <typename T, int kWidth>
struct alignas(sizeof(T) * kWidth) Packet {
  T elements[kWidth];
};

// The compiler would split a packet of small structs, but never one of these.
template <int kBytes>
using PacketBits = std::conditional_t<kBytes == 16, uint4, Unsigned<kBytes>>;

// These take an address that is aligned for the packet.
template <int kWidth, typename T>
__device__ __forceinline__ Packet<T, kWidth> LoadPacket(const T* first) {
  return std::bit_cast<Packet<T, kWidth>>(
      *reinterpret_cast<const PacketBits<sizeof(T) * kWidth>*>(first));
}

template <int kWidth, typename T>
__device__ __forceinline__ void StorePacket(T* first, const Packet<T, kWidth>& packet) {
  using Bits = PacketBits<sizeof packet>;
  *reinterpret_cast<Bits*>(first) = std::bit_cast<Bits>(packet);
}

// For an element that is not read again, so that the cache keeps what is.
template <typename T>
__device__ __forceinline__ T ReadOnce(const T* element) {
  return std::bit_cast<T>(__ldcs(reinterpret_cast<const Unsigned<sizeof(T)>*>(element)));
}

// Calls visit(element) for this thread's share of a run that its block reads, in no fixed order.
// The run may begin at any element.
template <typename T, typename Visitor>
__device__ __forceinline__ void ForOwnElements(const T* run, int count, Visitor visit) {
  constexpr int kWidth = 16 / sizeof(T);
  constexpr int kAtOnce = sizeof(T) < 4 ? 2 : 4;
  const int threads = blockDim.x;
  const int head = min(count, static_cast<int>(-reinterpret_cast<uintptr_t>(run) % 16 / sizeof(T)));
  const int round = kAtOnce * kWidth * threads;
  int done = head;
  for (; done + round <= count; done += round) {
    Packet<T, kWidth> packets[kAtOnce];
#pragma unroll
    for (int k = 0; k < kAtOnce; ++k)
      packets[k] = LoadPacket<kWidth>(run + done + (k * threads + threadIdx.x) * kWidth);
#pragma unroll
    for (int i = 0; i < kAtOnce * kWidth; ++i) visit(packets[i / kWidth].elements[i % kWidth]);
  }
  // What is left at the end, and then at the start.
  const int left = count - done + head;
  for (int first = threadIdx.x; first < left; first += 4 * threads) {
    T elements[4];
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      const int at = done + min(first + k * threads, left - 1);
      elements[k] = run[at < count ? at : at - count];
    }
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (first + k * threads < left) visit(elements[k]);
    }
  }
}

}  // namespace gpulane
