#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/histogram/bins.h"

namespace gpulane {
namespace {

constexpr int kThreads = 256;
// A block takes this many elements, so its own counts fit 32 bits and repay their merging.
constexpr int kTile = 256 * kThreads;
constexpr int kMaxSharedBins = kDefaultSharedBytes / sizeof(unsigned);

// With `privately`, a block counts in shared memory first.
template <typename T, typename Edge>
__global__ void __launch_bounds__(kThreads)
    TallyKernel(Binning<T, Edge> binning, int64_t elements, bool privately,
                unsigned long long* counts) {
  extern __shared__ unsigned own[];
  const int own_bins = privately ? binning.count : 0;
  for (int bin = threadIdx.x; bin < own_bins; bin += kThreads) own[bin] = 0;
  __syncthreads();

  const Bins<Edge> bins = binning.bins();
  const int64_t first = int64_t{blockIdx.x} * kTile;
  const int64_t end = min(first + kTile, elements);
#pragma unroll 4
  for (int64_t index = first + threadIdx.x; index < end; index += kThreads) {
    const int bin = bins.Of(binning.At(index));
    if (bin < own_bins) {
      atomicAdd(&own[bin], 1);
    } else if (bin < binning.count) {
      atomicAdd(&counts[bin], 1);
    }
  }
  __syncthreads();
  for (int bin = threadIdx.x; bin < own_bins; bin += kThreads) {
    if (own[bin] != 0) atomicAdd(&counts[bin], own[bin]);
  }
}

template <typename T, typename Edge>
absl::Status Tally(const CudaContext& cuda, const Binning<T, Edge>& binning, int64_t elements,
                   int64_t* counts) {
  const bool privately = binning.count <= kMaxSharedBins;
  const Grid grid{CeilDiv(elements, kTile), dim3(kThreads),
                  privately ? binning.count * int{sizeof(unsigned)} : 0};
  return Launch(cuda, grid, TallyKernel<T, Edge>, binning, elements, privately,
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
