// "cached": only the tile is in shared memory. The halo is its neighbours' tiles, which they have
// most likely just brought into the L2 cache.
#include "gpu/ops/convolve/cuda/sweep.cuh"

namespace gpulane {
namespace {

template <typename T>
class CachedReader {
 public:
  using Source = const T*;

  __device__ CachedReader(Source input, const sweep::Tile& tile)
      : input_(input), tile_(tile), top_(tile.g.y.taps / 2), left_(tile.g.x.taps / 2) {
#pragma unroll
    for (int i = 0; i < sweep::kOutputs; ++i) {
      const int2 own = sweep::OwnOutput(tile.layout, i);
      SharedMemory<T>()[threadIdx.x + i * sweep::kThreads] =
          tile.Read<false>(input, top_ + own.y, left_ + own.x);
    }
    __syncthreads();
  }

  __device__ void Prepare(const sweep::Patch& patch) {
    // Any distance past a tile's is as good as another, and this one fits 32 bits.
    constexpr int64_t kFar = 2 * sweep::kTileOutputs;
    shift_y_ = max(-kFar, min(patch.y - top_, kFar));
    shift_x_ = max(-kFar, min(patch.x - left_, kFar));
  }

  template <bool kInside>
  __device__ T At(const sweep::Patch& patch, int y, int x) const {
    const unsigned row = y + shift_y_;
    const unsigned column = x + shift_x_;
    if (row < unsigned(tile_.layout.height()) && column < unsigned(tile_.layout.width())) {
      return SharedMemory<T>()[(row << tile_.layout.width_bits) + column];
    }
    return tile_.Read<kInside>(input_, patch.y + y, patch.x + x);
  }

 private:
  Source input_;
  const sweep::Tile& tile_;
  // The tile holds what the mask's centre meets.
  int64_t top_;
  int64_t left_;
  int shift_y_ = 0;
  int shift_x_ = 0;
};

}  // namespace

absl::Status ConvolveCached(const CudaContext& cuda, const Geometry& geometry,
                            const KernelArgs& args) {
  return DispatchConvolved(args.results[0].spec.dtype, [&]<typename T>() {
    return sweep::Run<T, CachedReader<T>>(cuda, sweep::Layout(geometry), args.operands[0].as<T>(),
                                          sweep::kTileOutputs, args);
  });
}

}  // namespace gpulane
