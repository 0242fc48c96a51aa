#include "gpu/device/cuda/packets.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/histogram/bins.h"

namespace gpulane {
namespace {

constexpr int kThreads = 256;
// A block takes this many elements, so its own counts fit 32 bits and repay their merging.
constexpr int kTile = 128 * kThreads;

template <typename Edge>
constexpr int SharedBytesFor(int64_t bins) {
  return (bins + 1) * (sizeof(Edge) + sizeof(unsigned));
}

// With kShared, a block has the edges and counts of its own in shared memory. One more count is for
// the elements in no bin.
template <typename T, typename Edge, bool kShared>
__global__ void __launch_bounds__(kThreads)
    TallyKernel(Binning<T, Edge> binning, int64_t elements, unsigned long long* counts) {
  Edge* const edges = SharedMemory<Edge>();
  auto* const own = reinterpret_cast<unsigned*>(edges + binning.count + 1);
  for (int bin = threadIdx.x; kShared && bin <= binning.count; bin += kThreads) {
    edges[bin] = binning.edges[bin];
    own[bin] = 0;
  }
  __syncthreads();

  const Bins<Edge> bins(kShared ? edges : binning.edges, binning.count);
  const int64_t first = int64_t{blockIdx.x} * kTile;
  ForOwnElements(binning.input + first, min(int64_t{kTile}, elements - first), [&](T element) {
    const int bin = bins.Of(Convert<Edge>(element));
    if constexpr (kShared) {
      atomicAdd(&own[bin], 1);
    } else {
      // A warp adds once for each of its bins, or one crowded bin would hold up all others.
      const unsigned peers = __match_any_sync(__activemask(), bin);
      if (bin < binning.count && static_cast<int>(threadIdx.x % 32) == __ffs(peers) - 1)
        atomicAdd(&counts[bin], __popc(peers));
    }
  });
  __syncthreads();
  for (int bin = threadIdx.x; kShared && bin < binning.count; bin += kThreads) {
    if (own[bin] != 0) atomicAdd(&counts[bin], own[bin]);
  }
}

template <typename T, typename Edge>
absl::Status Tally(const CudaContext& cuda, const Binning<T, Edge>& binning, int64_t elements,
                   int64_t* counts) {
  const bool shared =
      binning.count < kTile / 4 && SharedBytesFor<Edge>(binning.count) <= cuda.max_shared_bytes;
  const Grid grid{CeilDiv(elements, kTile), dim3(kThreads),
                  shared ? SharedBytesFor<Edge>(binning.count) : 0};
  return Launch(cuda, grid, shared ? TallyKernel<T, Edge, true> : TallyKernel<T, Edge, false>,
                binning, elements, reinterpret_cast<unsigned long long*>(counts));
}

}  // namespace

absl::StatusOr<Method> EvenEdges::Choose(const CudaContext&, Operands) const {
  return Method{"edges", Cost::Passes(1)};
}

absl::Status EvenEdges::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return RunOn(cuda, *this, args);
}

absl::StatusOr<Method> Histogram::Choose(const CudaContext&, Operands operands) const {
  return MethodOfHistogram(operands);
}

absl::Status Histogram::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return RunOn(cuda, *this, args, [&](const auto& binning, int64_t elements, int64_t* counts) {
    return Tally(cuda, binning, elements, counts);
  });
}

}  // namespace gpulane
