// Sorts one line of bytes with nothing to carry. Counting each value tells the whole result.
#pragma once

#include <cub/block/block_scan.cuh>

#include "gpu/device/cuda/packets.cuh"
#include "gpu/ops/sort/cuda/coding.cuh"
#include "gpu/ops/tally.cuh"

namespace gpulane {
namespace counting {

// A block has a thread for each value.
inline constexpr int kValues = 256;
inline constexpr int kTile = 128 * kValues;

template <typename T>
__global__ void __launch_bounds__(kValues)
    Spell(const Tally* tallies, Decode<T> decode, int64_t count, T* output) {
  using BlockScan = cub::BlockScan<int64_t, kValues, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ BlockScan::TempStorage storage;
  __shared__ int64_t ends[kValues];
  const Tally own = tallies[decode.coding.descending ? kValues - 1 - threadIdx.x : threadIdx.x];
  BlockScan(storage).InclusiveSum(static_cast<int64_t>(own), ends[threadIdx.x]);
  __syncthreads();
  const int64_t tile = int64_t{blockIdx.x} * kTile;
  const auto key_at = [&](int64_t position) {
    int key = 0;
#pragma unroll
    for (int step = kValues / 2; step > 0; step /= 2)
      key += ends[key + step - 1] <= position ? step : 0;
    return key;
  };
  int key = key_at(tile);
  for (int64_t at = tile + 16 * threadIdx.x; at < min(tile + kTile, count); at += 16 * kValues) {
    if (at >= ends[key]) key = key_at(at);
    if (at + 16 <= ends[key]) {
      Packet<T, 16> run;
      for (T& element : run.elements) element = decode(key);
      StorePacket(output + at, run);
    } else {
#pragma unroll 1
      for (int64_t each = at; each < min(at + 16, count); ++each)
        output[each] = decode(key_at(each));
    }
  }
}

}  // namespace counting

template <typename T>
class CountingSort {
 public:
  absl::Status Reserve(const CudaContext&, const Sort&, const ArraySpec&, ScratchCursor& scratch) {
    tallies_ = scratch.Take<Tally>(counting::kValues);
    return absl::OkStatus();
  }

  absl::Status Run(const CudaContext& cuda, const Sort& op, const KernelArgs& args) {
    const int64_t count = args.operands[0].spec.count();
    const Grid grid{CeilDiv(count, counting::kTile), dim3(counting::kValues)};
    RETURN_IF_ERROR(TallyKeys(cuda, args.operands[0].as<const T>(), count, tallies_));
    return Launch(cuda, grid, counting::Spell<T>, tallies_, Decode<T>{{op.descending}}, count,
                  args.results[0].as<T>());
  }

 private:
  Tally* tallies_ = nullptr;
};

}  // namespace gpulane
