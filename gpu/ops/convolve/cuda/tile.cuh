// Moving tiles between global memory, shared memory and registers.
#pragma once

#include "gpu/device/cuda/map.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/window/boundary.h"

namespace gpulane {

// Extend(), with the rare case and its 64-bit division kept out of line.
static __device__ __noinline__ int64_t ExtendOutside(int64_t position, int64_t length,
                                                     Boundary boundary) {
  return Extend(position, length, boundary);
}

__device__ inline int64_t Locate(int64_t position, int64_t length, Boundary boundary) {
  if (position >= 0 && position < length) return position;
  return ExtendOutside(position, length, boundary);
}

template <typename T>
__device__ void FetchInside(T* to, int to_step, const T* from, int64_t from_step, int count) {
#pragma unroll 8
  for (int i = 0; i < count; ++i, to += to_step, from += from_step) Fetch(to, from);
}

// Bytes pass through registers, many at a time to keep as many loads in flight.
__device__ inline void FetchInside(float* to, int to_step, const uint8_t* from, int64_t from_step,
                                   int count) {
  constexpr int kAtOnce = 8;
#pragma unroll 1
  for (; count > 0; count -= kAtOnce) {
    unsigned bytes[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i, from += from_step) bytes[i] = i < count ? *from : 0;
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i, to += to_step) {
      if (i < count) *to = bytes[i];
    }
  }
}

// Fetches `count` positions of an extended line, `step` apart from `first`, to places `to_step`
// apart. Neighbouring positions of `line` are `stride` elements apart.
template <typename T, typename Input>
__device__ void FetchRun(T* to, int to_step, const Input* line, int64_t stride, int64_t length,
                         Boundary boundary, int64_t first, int step, int count) {
  // Those that lie outside are taken off either end.
#pragma unroll 1
  while (count > 0 && (first < 0 || first + int64_t{count - 1} * step >= length)) {
    const int i = first < 0 ? 0 : count - 1;
    const int64_t position = ExtendOutside(first + int64_t{i} * step, length, boundary);
    position == kOutside ? void(to[i * to_step] = 0)
                         : Fetch(to + i * to_step, line + position * stride);
    --count;
    if (i > 0) continue;
    first += step;
    to += to_step;
  }
  FetchInside(to, to_step, line + first * stride, stride * step, count);
}

// The reverse, for outputs.
template <typename T>
__device__ void StoreRun(const T* from, int from_step, T* to, int64_t to_step, int count) {
#pragma unroll 4
  for (int i = 0; i < count; ++i, from += from_step, to += to_step) *to = *from;
}

// Elements in a 16-byte access. For those below, the address in memory must be aligned.
template <typename T>
inline constexpr int kWide = 16 / sizeof(T);

template <typename T>
__device__ void LoadWide(T* registers, const T* memory) {
  const auto packet = *reinterpret_cast<const Packet<T, kWide<T>>*>(memory);
#pragma unroll
  for (int i = 0; i < kWide<T>; ++i) registers[i] = packet.elements[i];
}

template <typename T>
__device__ void StoreWide(T* memory, const T* registers) {
  if constexpr (std::is_same_v<T, float>) {
    *reinterpret_cast<float4*>(memory) = {registers[0], registers[1], registers[2], registers[3]};
  } else {
    *reinterpret_cast<double2*>(memory) = {registers[0], registers[1]};
  }
}

__device__ inline unsigned BlockThreads() { return blockDim.x * blockDim.y * blockDim.z; }
__device__ inline unsigned ThreadInBlock() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

// Calls move(global, shared) for this thread's share of the 16-byte packets of a rectangle. Its
// rows are aligned in both memories, and are rounded up to whole packets.
template <typename Global, typename Shared, typename Move>
__device__ void ForOwnPackets(Global* global, int64_t stride, Shared* shared, int pitch, int rows,
                              int columns, Move move) {
  const unsigned packets = (columns + kWide<Global> - 1) / kWide<Global>;
  const unsigned at_once = max(1U, BlockThreads() / packets);
#pragma unroll 1
  for (unsigned i = ThreadInBlock(); i < at_once * packets; i += BlockThreads()) {
    int row = i / packets;
    const int column = (i - row * packets) * kWide<Global>;
    Global* far = global + row * stride + column;
    Shared* near = shared + row * pitch + column;
#pragma unroll 4
    for (; row < rows; row += at_once, far += at_once * stride, near += at_once * pitch)
      move(far, near);
  }
}

template <typename T>
__device__ void FetchWide(T* tile, int pitch, const T* corner, int64_t stride, int rows,
                          int columns) {
  ForOwnPackets(corner, stride, tile, pitch, rows, columns, [](const T* from, T* to) {
    Fetch(reinterpret_cast<float4*>(to), reinterpret_cast<const float4*>(from));
  });
}

// The reverse, for outputs.
template <typename T>
__device__ void StoreRectangle(T* corner, int64_t stride, const T* tile, int pitch, int rows,
                               int columns) {
  ForOwnPackets(corner, stride, tile, pitch, rows, columns, [](T* to, const T* from) {
    *reinterpret_cast<float4*>(to) = *reinterpret_cast<const float4*>(from);
  });
}

// A rectangle of bytes, four at a time, into a plane for each of its interleaved channels. `stride`
// is a multiple of four.
__device__ inline void FetchBytes(float* tile, int pitch, int plane_pitch, const uint8_t* corner,
                                  int64_t stride, int rows, unsigned columns, unsigned planes) {
  constexpr int kAtOnce = 7;
  const unsigned skipped = reinterpret_cast<uintptr_t>(corner) % 4;
  const unsigned words = (skipped + columns * planes + 3) / 4;
  const int step = max(1U, BlockThreads() / words);
#pragma unroll 1
  for (unsigned i = ThreadInBlock(); i < step * words; i += BlockThreads()) {
    int row = i / words;
    const unsigned first = 4 * (i - row * words) - skipped;
    int places[4];
#pragma unroll
    for (unsigned b = 0; b < 4; ++b) {
      const unsigned at = first + b;
      places[b] = at < columns * planes ? int(at % planes * plane_pitch + at / planes) : -1;
    }
    const uint8_t* from = corner + row * stride + static_cast<int>(first);
#pragma unroll 1
    while (row < rows) {
      unsigned loaded[kAtOnce];
#pragma unroll
      for (int j = 0; j < kAtOnce; ++j, from += step * stride)
        loaded[j] = row + j * step < rows ? *reinterpret_cast<const unsigned*>(from) : 0;
#pragma unroll
      for (int j = 0; j < kAtOnce && row < rows; ++j, row += step) {
#pragma unroll
        for (int b = 0; b < 4; ++b) {
          if (places[b] >= 0) tile[row * pitch + places[b]] = loaded[j] >> 8 * b & 0xff;
        }
      }
    }
  }
}

// Interleaved channels are split into planes in shared memory. This is the distance between planes
// of `size` elements that keeps the threads of a warp, which alternate among them, in separate
// banks.
template <typename T>
int PlanePitch(int size, int planes) {
  constexpr int kBanks = 8 * kWide<T>;
  if (planes == 1) return RoundUp(size, kWide<T>);
  return RoundUp(size, kBanks) + RoundUp(kBanks / planes, kWide<T>);
}

}  // namespace gpulane
