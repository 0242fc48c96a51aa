// "tiled": the tile and its halo are in shared memory.
#include "gpu/ops/convolve/cuda/sweep.cuh"

namespace gpulane {
namespace {

template <typename T>
class SharedReader {
 public:
  using Source = const T*;

  __device__ SharedReader(Source input, const sweep::Tile& tile)
      : input_(input), tile_(tile), pitch_(tile.layout.width() + tile.layout.patch_columns - 1) {}

  __device__ void Prepare(const sweep::Patch& patch) {
    __syncthreads();
    patch.inside ? Load<true>(patch) : Load<false>(patch);
    AwaitTile();
  }

  template <bool kInside>
  __device__ T At(const sweep::Patch&, int y, int x) const {
    return SharedMemory<T>()[y * pitch_ + x];
  }

 private:
  template <bool kInside>
  __device__ void Load(const sweep::Patch& patch) {
    const int columns = tile_.layout.width() + patch.columns - 1;
    const int rows = tile_.layout.height() + patch.rows - 1;
    const int lanes = min(tile_.layout.width(), sweep::kThreads);
    for (int y = threadIdx.x / lanes; y < rows; y += sweep::kThreads / lanes) {
#pragma unroll 1
      for (int x = threadIdx.x % lanes; x < columns; x += lanes) {
        T* to = SharedMemory<T>() + y * pitch_ + x;
        const int64_t offset = tile_.Offset<kInside>(patch.y + y, patch.x + x);
        !kInside&& offset == kOutside ? void(*to = 0) : Fetch(to, input_ + offset);
      }
    }
  }

  Source input_;
  const sweep::Tile& tile_;
  int pitch_;
};

}  // namespace

int64_t SweepBlocks(const Geometry& geometry) { return sweep::Layout(geometry).blocks(); }

absl::Status ConvolveTiled(const CudaContext& cuda, const Geometry& geometry,
                           const KernelArgs& args) {
  const sweep::Layout l(geometry);
  const int elements = (l.height() + l.patch_rows - 1) * (l.width() + l.patch_columns - 1);
  return DispatchConvolved(args.results[0].spec.dtype, [&]<typename T>() {
    return sweep::Run<T, SharedReader<T>>(cuda, l, args.operands[0].as<T>(), elements, args);
  });
}

}  // namespace gpulane
