// A thread has four neighbouring outputs in each of eight planes. For each row of the mask, it
// loads a row of every plane of the tile once, and that serves all outputs and taps that it can.
#include "gpu/device/cuda/packets.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/convolve_nd/cuda/kernels.cuh"

namespace gpulane {
namespace {

// A tile's outputs.
constexpr int kDepth = 8;
constexpr int kHeight = 16;
constexpr int kWidth = 32;

constexpr int kRun = 4;
constexpr int kVolumeThreads = kHeight * kWidth / kRun;
constexpr int kMaxMaskRows = 9;

template <int kPlanes, int kColumns>
struct VolumeTile {
  static constexpr int kAllPlanes = kDepth + kPlanes - 1;
  // A row's samples lie in these columns. Under a centred mask, its packets are then the input's.
  static constexpr int kFirstColumn = kRun - kColumns / 2;
  static constexpr int kEndColumn = kFirstColumn + kWidth + kColumns - 1;
  static constexpr int kPitch = RoundUp(kEndColumn, kRun);
  // The weights for one row of the mask, in whole packets.
  static constexpr int kWeights = RoundUp(int64_t{kPlanes} * kColumns, kRun);

  static int SharedBytes(int rows) {
    return (rows * kWeights + kAllPlanes * (kHeight + rows - 1) * kPitch) * sizeof(float);
  }
};

// The axes of the window are [batch, z, y, x].
struct VolumeGrid {
  Window window;
  AxisLengths tiles;
};

// Fetches `count` units of each row of the tile, from column `begin`. A Unit is a float, or a
// float4 that lies inside the input's row. `first` is the position of the tile's first cell.
template <typename Tile, typename Unit>
__device__ __forceinline__ void FetchColumns(const Window& window, const int64_t (&first)[4],
                                             const StencilArrays<float>& arrays, int begin,
                                             unsigned count, float* tile) {
  constexpr int kFloats = std::is_same_v<Unit, float4> ? 4 : 1;
  const auto locate = [&](int a, int within) {
    return window.axes[a].Locate(first[a] + within, window.boundary);
  };
  const auto fetch = [](float* place, const float* from) {
    Fetch(reinterpret_cast<Unit*>(place), reinterpret_cast<const Unit*>(from));
  };
  const WindowAxis& depth = window.axes[1];
  const float* const volume = arrays.input + first[0] * window.axes[0].input_stride;
  // Most tiles have evenly spaced planes, which take far fewer instructions to find.
  const bool even = first[1] >= 0 && first[1] + Tile::kAllPlanes <= depth.length;
  const unsigned cells = (kHeight + static_cast<int>(window.axes[2].span())) * count;
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < cells; i += kVolumeThreads) {
    const int y = i / count;
    const int x = begin + i % count * kFloats;
    const int64_t in_plane = Combine(locate(2, y), locate(3, x));
    float* place = tile + y * Tile::kAllPlanes * Tile::kPitch + x;
    if (even && in_plane != kOutside) {
      const float* from = volume + first[1] * depth.input_stride + in_plane;
#pragma unroll
      for (int z = 0; z < Tile::kAllPlanes; ++z, from += depth.input_stride)
        fetch(place + z * Tile::kPitch, from);
      continue;
    }
#pragma unroll 1
    for (int z = 0; z < Tile::kAllPlanes; ++z, place += Tile::kPitch) {
      if (const int64_t at = in_plane == kOutside ? kOutside : Combine(locate(1, z), in_plane);
          at != kOutside) {
        fetch(place, volume + at);
      } else {
        for (int k = 0; k < kFloats; ++k) place[k] = arrays.outside;
      }
    }
  }
}

template <typename Tile>
__device__ __forceinline__ void LoadVolume(const Window& window, const int64_t (&corner)[4],
                                           const StencilArrays<float>& arrays, float* tile) {
  const WindowAxis* const axes = window.axes;
  const int64_t first[] = {corner[0], corner[1] + axes[1].origin, corner[2] + axes[2].origin,
                           corner[3] + axes[3].origin - Tile::kFirstColumn};
  // The columns that come in packets.
  int begin = Tile::kEndColumn;
  int end = begin;
  if ((first[3] | axes[3].length) % kRun == 0) {
    begin = min(max(-first[3], int64_t{0}), int64_t{Tile::kPitch});
    end = min(max(axes[3].length - first[3], int64_t{begin}), int64_t{Tile::kPitch});
    FetchColumns<Tile, float4>(window, first, arrays, begin, (end - begin) / kRun, tile);
  }
#pragma unroll 1
  for (int side = 0; side < 2; ++side) {
    const int from = side == 0 ? Tile::kFirstColumn : end;
    if (const int count = (side == 0 ? begin : Tile::kEndColumn) - from; count > 0)
      FetchColumns<Tile, float>(window, first, arrays, from, count, tile);
  }
}

// Adds what one row of the mask gives. `samples` is at this thread's first in that row.
template <int kPlanes, int kColumns>
__device__ __forceinline__ void AddRow(const float* samples, const float* row_of_mask,
                                       float (&sums)[kDepth][kRun]) {
  using Tile = VolumeTile<kPlanes, kColumns>;
  Packet<float, kRun> weights[Tile::kWeights / kRun];
#pragma unroll
  for (int i = 0; i < Tile::kWeights / kRun; ++i)
    weights[i] = LoadPacket<kRun>(row_of_mask + i * kRun);
#pragma unroll
  for (int z = 0; z < Tile::kAllPlanes; ++z) {
    constexpr int kPackets = CeilDiv(Tile::kFirstColumn + kRun + kColumns - 1, kRun);
    Packet<float, kRun> row[kPackets];
#pragma unroll
    for (int i = 0; i < kPackets; ++i)
      row[i] = LoadPacket<kRun>(samples + z * Tile::kPitch + i * kRun);
#pragma unroll
    for (int tap = 0; tap < kPlanes * kColumns; ++tap) {
      const int plane = z - tap / kColumns;
      if (plane < 0 || plane >= kDepth) continue;
#pragma unroll
      for (int x = 0; x < kRun; ++x) {
        const int at = Tile::kFirstColumn + x + tap % kColumns;
        sums[plane][x] = fmaf(weights[tap / kRun].elements[tap % kRun],
                              row[at / kRun].elements[at % kRun], sums[plane][x]);
      }
    }
  }
}

template <int kPlanes, int kColumns>
__global__ void __launch_bounds__(kVolumeThreads)
    VolumeKernel(const __grid_constant__ VolumeGrid grid, StencilArrays<float> arrays) {
  using Tile = VolumeTile<kPlanes, kColumns>;
  constexpr int kOutputs[] = {1, kDepth, kHeight, kWidth};
  const WindowAxis* const axes = grid.window.axes;
  int64_t corner[4];
  int64_t index = blockIdx.x;
#pragma unroll
  for (int a = 3; a >= 0; --a)
    corner[a] = axes[a].part.begin + grid.tiles[a].Split(index) * kOutputs[a];

  const auto rows = static_cast<int>(axes[2].taps);
  float* const weights = SharedMemory<float>();
  float* const tile = weights + rows * Tile::kWeights;
  LoadVolume<Tile>(grid.window, corner, arrays, tile);
  for (int i = threadIdx.x; i < rows * kPlanes * kColumns; i += kVolumeThreads) {
    const int row = i / (kPlanes * kColumns);
    const int tap = i % (kPlanes * kColumns);
    weights[row * Tile::kWeights + tap] =
        arrays.mask[tap / kColumns * axes[1].mask_stride + row * axes[2].mask_stride +
                    tap % kColumns * axes[3].mask_stride];
  }
  AwaitTile();

  const int y = threadIdx.x / (kWidth / kRun);
  const int x = threadIdx.x % (kWidth / kRun) * kRun;
  float totals[kDepth][kRun] = {};
#pragma unroll 1
  for (int row = 0; row < rows; ++row) {
    // A longer running sum would break the bound on the error.
    float sums[kDepth][kRun] = {};
    constexpr bool kShort = kPlanes * kColumns * kMaxMaskRows <= kChainLength<float>;
    AddRow<kPlanes, kColumns>(tile + (y + row) * Tile::kAllPlanes * Tile::kPitch + x,
                              weights + row * Tile::kWeights, kShort ? totals : sums);
#pragma unroll
    for (int i = 0; i < (kShort ? 0 : kDepth * kRun); ++i)
      totals[i / kRun][i % kRun] += sums[i / kRun][i % kRun];
  }

  const int64_t columns = axes[3].outputs - corner[3] - x;
  if (corner[2] + y >= axes[2].outputs || columns <= 0) return;
  float* output = arrays.output + corner[0] * axes[0].output_stride +
                  corner[1] * axes[1].output_stride + (corner[2] + y) * axes[2].output_stride +
                  corner[3] + x;
#pragma unroll
  for (int z = 0; z < kDepth; ++z, output += axes[1].output_stride) {
    if (corner[1] + z >= axes[1].part.end) return;
    if (axes[3].outputs % kRun == 0) {
      StorePacket(output,
                  Packet<float, kRun>{totals[z][0], totals[z][1], totals[z][2], totals[z][3]});
      continue;
    }
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if (i < columns) output[i] = totals[z][i];
    }
  }
}

struct ChosenKernel {
  void (*kernel)(VolumeGrid, StencilArrays<float>) = nullptr;
  int shared_bytes = 0;
};

// With no kernel for other sizes.
template <int... kSizes>
ChosenKernel KernelAmong(const Window& window) {
  ChosenKernel chosen;
  const auto with_planes = [&]<int kPlanes>() {
    const auto consider = [&]<int kColumns>() {
      if (window.axes[1].taps != kPlanes || window.axes[3].taps != kColumns) return;
      chosen = {VolumeKernel<kPlanes, kColumns>,
                VolumeTile<kPlanes, kColumns>::SharedBytes(static_cast<int>(window.axes[2].taps))};
    };
    (consider.template operator()<kSizes>(), ...);
  };
  (with_planes.template operator()<kSizes>(), ...);
  return chosen;
}

absl::StatusOr<ChosenKernel> VolumeKernelFor(const CudaContext& cuda, const Stencil& stencil) {
  const Window window = stencil.window();
  const bool plain =
      stencil.input.dtype == DType::kFloat32 && !stencil.skip_zeros && !stencil.axes.channel_axis;
  if (plain && stencil.axes.sliding.size() == 3 && window.rank == 4 &&
      window.axes[2].taps <= kMaxMaskRows) {
    const ChosenKernel chosen = KernelAmong<3, 5, 7>(window);
    if (chosen.kernel != nullptr && chosen.shared_bytes <= cuda.max_shared_bytes) return chosen;
  }
  return InvalidArgument("takes float32 and one mask of 3, 5 or 7 by up to ", kMaxMaskRows,
                         " by 3, 5 or 7 taps on the last three axes, and skips no zeros");
}

}  // namespace

absl::StatusOr<Method> OfferVolumes(const CudaContext& cuda, const Stencil& stencil) {
  RETURN_IF_ERROR(VolumeKernelFor(cuda, stencil).status());
  return Method{
      .algorithm = "register", .cost = Cost::Arithmetic(stencil.Products()), .granule = kDepth};
}

absl::Status RunVolumes(const CudaContext& cuda, const Stencil& stencil, const KernelArgs& args) {
  ASSIGN_OR_RETURN(const ChosenKernel chosen, VolumeKernelFor(cuda, stencil));
  VolumeGrid grid{stencil.window().Restricted(args.part)};
  int64_t blocks = 1;
  for (int a = 0; const int outputs : {1, kDepth, kHeight, kWidth}) {
    grid.tiles[a] = Divisor(CeilDiv(grid.window.axes[a].part.size(), outputs));
    blocks *= grid.tiles[a++].value();
  }
  return Launch(cuda, {blocks, kVolumeThreads, chosen.shared_bytes}, chosen.kernel, grid,
                StencilArrays<float>(stencil, args));
}

}  // namespace gpulane
