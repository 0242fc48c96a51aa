#include "gpu/device/cuda/packets.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/histogram/bins.h"

namespace gpulane {
namespace {

constexpr int kThreads = 256;
// A block takes this many elements, so its own counts fit 32 bits and repay their merging.
constexpr int kTile = 128 * kThreads;
// It has counts of its own for up to so many bins.
constexpr int kMostOwnBins = kTile / 4;

template <typename Edge>
constexpr int SharedBytesFor(int64_t bins) {
  return (bins + 1) * (sizeof(Edge) + sizeof(unsigned));
}

// A block has all edges and counts in shared memory. One more count is for the elements in no bin.
template <typename T, typename Edge>
__global__ void __launch_bounds__(kThreads)
    TallyFew(Binning<T, Edge> binning, int64_t elements, unsigned long long* counts) {
  Edge* const edges = SharedMemory<Edge>();
  auto* const own = reinterpret_cast<unsigned*>(edges + binning.count + 1);
  for (int bin = threadIdx.x; bin <= binning.count; bin += kThreads) {
    edges[bin] = binning.edges[bin];
    own[bin] = 0;
  }
  __syncthreads();

  const Bins<Edge> bins(edges, binning.count);
  const int64_t first = int64_t{blockIdx.x} * kTile;
  ForOwnElements(binning.input + first, min(int64_t{kTile}, elements - first),
                 [&](T element) { atomicAdd(&own[bins.Of(Convert<Edge>(element))], 1); });
  __syncthreads();
  for (int bin = threadIdx.x; bin < binning.count; bin += kThreads) {
    if (own[bin] != 0) atomicAdd(&counts[bin], own[bin]);
  }
}

// A block has counts for some bins, each in the slot that it was the first to claim. Atomics on one
// address take turns, but a crowded bin is likely to be among those.
template <typename T, typename Edge>
__global__ void __launch_bounds__(kThreads)
    TallyMany(Binning<T, Edge> binning, int64_t elements, unsigned long long* counts) {
  constexpr unsigned kSlots = kMostOwnBins / 2;
  constexpr unsigned kFree = ~0U;
  __shared__ unsigned owners[kSlots];
  __shared__ unsigned own[kSlots];
  for (unsigned slot = threadIdx.x; slot < kSlots; slot += kThreads) {
    owners[slot] = kFree;
    own[slot] = 0;
  }
  __syncthreads();

  const Bins<Edge> bins = binning.bins();
  const int64_t first = int64_t{blockIdx.x} * kTile;
  ForOwnElements(binning.input + first, min(int64_t{kTile}, elements - first), [&](T element) {
    const unsigned bin = bins.Of(Convert<Edge>(element));
    if (bin == unsigned(binning.count)) return;
    // Neighbouring bins have separate slots, and so do those a round number apart.
    const unsigned slot = (bin + bin / kSlots * 1237) % kSlots;
    const unsigned owner = atomicCAS(&owners[slot], kFree, bin);
    owner == kFree || owner == bin ? void(atomicAdd(&own[slot], 1))
                                   : void(atomicAdd(&counts[bin], 1));
  });
  __syncthreads();
  for (unsigned slot = threadIdx.x; slot < kSlots; slot += kThreads) {
    if (own[slot] != 0) atomicAdd(&counts[owners[slot]], own[slot]);
  }
}

template <typename T, typename Edge>
absl::Status Tally(const CudaContext& cuda, const Binning<T, Edge>& binning, int64_t elements,
                   int64_t* counts) {
  const bool few =
      binning.count < kMostOwnBins && SharedBytesFor<Edge>(binning.count) <= cuda.max_shared_bytes;
  const Grid grid{CeilDiv(elements, kTile), dim3(kThreads),
                  few ? SharedBytesFor<Edge>(binning.count) : 0};
  return Launch(cuda, grid, few ? TallyFew<T, Edge> : TallyMany<T, Edge>, binning, elements,
                reinterpret_cast<unsigned long long*>(counts));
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
