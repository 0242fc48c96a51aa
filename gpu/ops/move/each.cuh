// Moves of wide elements, or of short runs. A thread finds each of its elements by itself, which in
// 32-bit arithmetic, and an axis at a time for all of them, keeps up with the memory.
#pragma once

#include <optional>

#include "gpu/device/cuda/packets.cuh"
#include "gpu/ops/move/index_map.h"

namespace gpulane::move_each {

inline constexpr int kThreads = 256;
// A thread writes so many packets, a block apart. Narrow elements make packets of four bytes.
template <typename Bits>
inline constexpr int kPackets = sizeof(Bits) == 4 ? 8 : 4;
template <typename Bits>
inline constexpr int kWidth = CeilDiv(4, sizeof(Bits));

// A StridedMap in 32 bits.
struct ShortMap {
  struct Axis {
    ShortDivisor length = ShortDivisor(1);
    int stride;
    // These are 0 unless it is extended.
    int start;
    int extent;
  };

  // Nothing if a position might not fit.
  static std::optional<ShortMap> Of(const StridedMap& map, int64_t count) {
    ShortMap brief{.rank = map.rank,
                   .offset = static_cast<int>(map.offset),
                   .count = static_cast<int>(count),
                   .boundary = map.boundary,
                   .fill = map.fill};
    int64_t reach = std::abs(map.offset);
    for (int at = 0; at < map.rank; ++at) {
      const StridedMap::Axis& axis = map.axes[at];
      const int64_t extent = axis.extended ? axis.extent : 0;
      reach += std::abs(axis.start) + extent +
               std::abs(axis.stride) * ((axis.extended ? extent : axis.length.value()) - 1);
      if (std::max(reach, count) >= 1 << 30 || (axis.extended && extent == 0)) return std::nullopt;
      brief.axes[at] = {ShortDivisor(static_cast<int>(axis.length.value())),
                        static_cast<int>(axis.stride),
                        static_cast<int>(axis.extended ? axis.start : 0), static_cast<int>(extent)};
    }
    return map.rank > 0 ? std::optional(brief) : std::nullopt;
  }

  Axis axes[kMaxRank + 1];
  int rank;
  int offset;
  int count;
  Boundary boundary;
  uint64_t fill;
};

static __device__ __noinline__ int ExtendOutside(int position, int extent, Boundary boundary) {
  return Extend<int>(position, extent, boundary);
}

template <typename Bits>
__global__ void __launch_bounds__(kThreads)
    MoveEach(const __grid_constant__ ShortMap map, const Bits* input, Bits* result) {
  constexpr int kItems = kPackets<Bits> * kWidth<Bits>;
  const int first = (blockIdx.x * kPackets<Bits> * kThreads + threadIdx.x) * kWidth<Bits>;
  const auto place = [&](int i) {
    return first + i / kWidth<Bits> * kThreads * kWidth<Bits> + i % kWidth<Bits>;
  };
  int indices[kItems];
  int sources[kItems];
  unsigned outside = 0;
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    indices[i] = min(place(i), map.count - 1);
    sources[i] = map.offset;
  }
#pragma unroll 1
  for (int at = 0; at < map.rank; ++at) {
    const ShortMap::Axis axis = map.axes[at];
    const auto add = [&](auto locate) {
#pragma unroll
      for (int i = 0; i < kItems; ++i)
        sources[i] += locate(i, axis.start + axis.length.Split(indices[i])) * axis.stride;
    };
    const auto beyond = [&](unsigned position) { return position >= unsigned(axis.extent); };
    if (axis.extent == 0) {
      add([](int, int along) { return along; });
    } else if (map.boundary == Boundary::kZero) {
      add([&](int i, int along) {
        if (!beyond(along)) return along;
        outside |= 1U << i;
        return 0;
      });
    } else {
      add([&](int, int along) {
        return beyond(along) ? ExtendOutside(along, axis.extent, map.boundary) : along;
      });
    }
  }

  Packet<Bits, kWidth<Bits>> packets[kPackets<Bits>];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    packets[i / kWidth<Bits>].elements[i % kWidth<Bits>] =
        (outside >> i & 1) != 0 ? static_cast<Bits>(map.fill) : input[sources[i]];
  }
#pragma unroll
  for (int k = 0; k < kPackets<Bits>; ++k) {
    const int at = place(k * kWidth<Bits>);
    if (at + kWidth<Bits> <= map.count) {
      StorePacket(result + at, packets[k]);
      continue;
    }
#pragma unroll
    for (int i = 0; i + 1 < kWidth<Bits>; ++i) {
      if (at + i < map.count) result[at + i] = packets[k].elements[i];
    }
  }
}

template <typename Bits>
absl::Status Run(const CudaContext& cuda, const ShortMap& map, const Bits* input, Bits* result) {
  const Grid grid = GridFor(CeilDiv(map.count, kPackets<Bits> * kWidth<Bits>), kThreads);
  return Launch(cuda, grid, MoveEach<Bits>, map, input, result);
}

}  // namespace gpulane::move_each
