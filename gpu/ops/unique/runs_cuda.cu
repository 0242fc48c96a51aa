// One pass marks where the runs begin, with a bit for each element, and counts those of each tile.
// After a scan of the counts, a second pass reads only the marks and the elements that they pick.
#include <cub/block/block_scan.cuh>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/scan/scan.h"
#include "gpu/ops/stages.h"
#include "gpu/ops/unique/runs.h"

namespace gpulane {
namespace runs {

// A thread has one word of a tile's marks.
constexpr int kThreads = 128;
constexpr int kTile = kThreads * kWarp;
constexpr int kAtOnce = 8;

using BlockScan = cub::BlockScan<int, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;

struct Tiles {
  // Where the first run after a tile begins, or the array ends.
  __device__ int64_t NextStart(int64_t tile) const {
    if (ends[tile] == ends[count - 1]) return elements;
    // It is in the first tile that raises the count, and mostly that is the very next.
    int64_t next = tile + 1;
    for (int64_t last = ends[next] > ends[tile] ? next : count - 1; next < last;) {
      const int64_t middle = (next + last) / 2;
      ends[middle] > ends[tile] ? last = middle : next = middle + 1;
    }
    return next * kTile + firsts[next];
  }

  int64_t elements;
  int64_t count;
  unsigned* marks;
  // For each tile: where in it the first run begins, how many do, and how many do up to its end.
  int* firsts;
  int64_t* runs;
  const int64_t* ends;
};

template <typename T>
__global__ void __launch_bounds__(kThreads) Mark(BeginsRun<T> begins, Tiles tiles) {
  const int lane = threadIdx.x % kWarp;
  const int64_t first = (ThreadIndex() - lane) * kWarp + lane;
  unsigned own = 0;
#pragma unroll 1
  for (int done = 0; done < kWarp; done += kAtOnce) {
    bool marked[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const int64_t position = first + (done + i) * kWarp;
      marked[i] = begins(min(position, tiles.elements - 1)) & (position < tiles.elements);
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const unsigned word = __ballot_sync(~0U, marked[i]);
      if (done + i == lane) own = word;
    }
  }
  tiles.marks[ThreadIndex()] = own;

  __shared__ BlockScan::TempStorage storage;
  int before;
  int all;
  BlockScan(storage).ExclusiveSum(__popc(own), before, all);
  if (before == 0 && own != 0) tiles.firsts[blockIdx.x] = threadIdx.x * kWarp + __ffs(own) - 1;
  if (threadIdx.x == 0) tiles.runs[blockIdx.x] = all;
}

// `lengths` may be null.
template <typename Bits>
__global__ void __launch_bounds__(kThreads) List(const Bits* __restrict__ input, Tiles tiles,
                                                 Bits* values, int64_t* lengths, int64_t* total) {
  const int64_t end = tiles.ends[blockIdx.x];
  if (blockIdx.x == 0 && threadIdx.x == 0) *total = tiles.ends[tiles.count - 1];
  const unsigned own = tiles.marks[ThreadIndex()];
  __shared__ BlockScan::TempStorage storage;
  __shared__ uint16_t starts[kTile];
  int before;
  int all;
  BlockScan(storage).ExclusiveSum(__popc(own), before, all);
  if (all == 0) return;
  // A warp spells out its words one after another, so that its stores meet no bank twice.
  const int lane = threadIdx.x % kWarp;
#pragma unroll 4
  for (int of = 0; of < kWarp; ++of) {
    const unsigned word = __shfl_sync(~0U, own, of);
    const int run = __shfl_sync(~0U, before, of) + __popc(word & ((1U << lane) - 1));
    if ((word >> lane & 1) != 0) starts[run] = (threadIdx.x - lane + of) * kWarp + lane;
  }
  __syncthreads();

  const int64_t tile = int64_t{blockIdx.x} * kTile;
  for (int first = threadIdx.x; first < all; first += kAtOnce * kThreads) {
    Bits found[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i)
      found[i] = input[tile + starts[min(first + i * kThreads, all - 1)]];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const int run = first + i * kThreads;
      if (run < all) values[end - all + run] = found[i];
      if (run + 1 < all && lengths != nullptr)
        lengths[end - all + run] = starts[run + 1] - starts[run];
    }
  }
  if (threadIdx.x == kThreads - 1 && lengths != nullptr)
    lengths[end - 1] = tiles.NextStart(blockIdx.x) - tile - starts[all - 1];
}

absl::Status Find(Stages<CudaContext>& stages, const Runs& op, const KernelArgs& args) {
  const CudaContext& cuda = stages.context();
  const View& input = args.operands[0];
  const int64_t count = CeilDiv(input.spec.count(), kTile);
  const View runs = stages.NewArray({DType::kInt64, {count}});
  const View ends = stages.NewArray(runs.spec);
  const Tiles tiles{.elements = input.spec.count(),
                    .count = count,
                    .marks = stages.NewTable<unsigned>(count * kThreads),
                    .firsts = stages.NewTable<int>(count),
                    .runs = runs.as<int64_t>(),
                    .ends = ends.as<const int64_t>()};
  const Grid grid{count, dim3(kThreads)};
  RETURN_IF_ERROR(stages.Queue([&] {
    return DispatchEquality(input.spec.dtype, [&]<typename T>() {
      return Launch(cuda, grid, Mark<T>, BeginsRun<T>{input.as<T>(), op.distinct_nans}, tiles);
    });
  }));
  RETURN_IF_ERROR(stages.Do(Scan(), {runs}, {ends}));
  return stages.Queue([&] {
    return DispatchBits(input.spec.dtype, [&]<typename Bits>() {
      return Launch(cuda, grid, List<Bits>, input.as<const Bits>(), tiles,
                    args.results[0].as<Bits>(), op.counts ? args.results[1].as<int64_t>() : nullptr,
                    args.results.back().as<int64_t>());
    });
  });
}

}  // namespace runs

absl::StatusOr<Method> Runs::Choose(const CudaContext& cuda, Operands operands) const {
  const auto run = [&](Stages<CudaContext>& stages, const KernelArgs& args) {
    return runs::Find(stages, *this, args);
  };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<CudaContext>::Measure(cuda, *this, operands, run));
  return Method{"select", Cost::Passes(1), bytes};
}

absl::Status Runs::Run(const CudaContext& cuda, const KernelArgs& args) const {
  if (args.operands[0].spec.count() == 0) return Clear(cuda, args.results.back().as<int64_t>());
  Stages stages(cuda, args);
  return runs::Find(stages, *this, args);
}

}  // namespace gpulane
