#include "gpu/device/cuda/hot_slots.cuh"
#include "gpu/device/cuda/packets.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/histogram/bins.h"
#include "gpu/ops/tally.cuh"

namespace gpulane {
namespace {

constexpr int kThreads = 256;
// A block takes this many elements, so its own counts fit 32 bits and repay their merging.
constexpr int kTile = 128 * kThreads;
// It has counts of its own for up to so many bins.
constexpr int kMostOwnBins = kTile / 4;
// For more, blocks with a table fill a multiprocessor each, and are about as many as a large GPU
// has of those.
constexpr int kThreadsWithTable = 1024;
constexpr int kBlocksWithTable = 128;
constexpr int kHotSlots = 2048;

template <typename Edge>
constexpr int SharedBytesFor(int64_t bins) {
  return (bins + 1) * (sizeof(Edge) + sizeof(unsigned));
}

// A block has all edges and counts in shared memory. One more count is for the elements in no bin.
template <typename T, typename Edge>
__global__ void __launch_bounds__(kThreads)
    CountFew(Binning<T, Edge> binning, int64_t elements, Tally* counts) {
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

// Puts bins that are a power of two apart in different banks. It is its own inverse, and keeps each
// within its group of 32.
__device__ unsigned Swizzled(unsigned bin) { return bin ^ ((bin >> 5 ^ bin >> 10) & 31); }

// Finds how far the position of any edge is from its number. `slack` starts as 0, and NaN counts as
// the most.
template <typename T, typename Edge>
struct SlackFinder {
  __device__ void operator()(int64_t edge) const {
    const double position = binning.bins().PositionOf(binning.edges[edge]);
    const float distance = __double2float_ru(fabs(position - static_cast<double>(edge)));
    atomicMax(reinterpret_cast<unsigned*>(slack), __float_as_uint(distance));
  }

  Binning<T, Edge> binning;
  float* slack;
};

// A block has counts for the first `own_bins`, and for some more, among which are the crowded ones.
template <typename T, typename Edge>
__global__ void __launch_bounds__(kThreadsWithTable)
    CountMany(Binning<T, Edge> binning, const float* found_slack, int64_t elements, Tally* counts,
              unsigned own_bins) {
  unsigned* const own = SharedMemory<unsigned>();
  const HotSlots<kHotSlots> hot(own + own_bins + kHotSlots);
  for (unsigned slot = threadIdx.x; slot < own_bins + kHotSlots; slot += blockDim.x) own[slot] = 0;
  __syncthreads();

  const Bins<Edge> bins = binning.bins();
  const float slack = *found_slack;
  // The edges are in no near cache, and most elements are too far from any to need them.
  const auto bin_of = [&](Edge value) {
    const float position = bins.PositionOf(value);
    const bool clear = position > 0 && fabsf(position - rintf(position)) > slack;
    return clear ? min(static_cast<int>(position), binning.count) : bins.Of(value);
  };
  const auto add = [&](T element) {
    const unsigned bin = bin_of(Convert<Edge>(element));
    if (bin == unsigned(binning.count)) return;
    if (bin >= own_bins && !hot.Claim(bin)) return void(atomicAdd(&counts[bin], 1));
    atomicAdd(&own[bin < own_bins ? Swizzled(bin) : own_bins + hot.SlotOf(bin)], 1);
  };
  // Blocks take tiles in turn, since in sorted data the slow elements lie together.
  for (int64_t first = int64_t{blockIdx.x} * kTile; first < elements;
       first += int64_t{gridDim.x} * kTile)
    ForOwnElements(binning.input + first, min(int64_t{kTile}, elements - first), add);
  __syncthreads();
  for (unsigned slot = threadIdx.x; slot < own_bins + kHotSlots; slot += blockDim.x) {
    if (own[slot] != 0)
      atomicAdd(&counts[slot < own_bins ? Swizzled(slot) : hot.OwnerOf(slot - own_bins)],
                own[slot]);
  }
}

// Bytes are tallied first, so that only each value's bin has to be found.
template <typename T, typename Edge>
struct BinTallies {
  __device__ void operator()(int64_t key) const {
    const int bin = binning.bins().Of(Convert<Edge>(FromOrderKey<T>(key, false)));
    if (bin < binning.count) atomicAdd(&counts[bin], tallies[key]);
  }

  Binning<T, Edge> binning;
  const Tally* tallies;
  Tally* counts;
};

template <typename T, typename Edge>
absl::Status Count(const CudaContext& cuda, const Binning<T, Edge>& binning, int64_t elements,
                   Tally* counts, float* slack) {
  const int64_t tiles = CeilDiv(elements, kTile);
  if (binning.count < kMostOwnBins &&
      SharedBytesFor<Edge>(binning.count) <= cuda.max_shared_bytes) {
    return Launch(cuda, {tiles, dim3(kThreads), SharedBytesFor<Edge>(binning.count)},
                  CountFew<T, Edge>, binning, elements, counts);
  }
  RETURN_IF_ERROR(Clear(cuda, slack));
  RETURN_IF_ERROR(ForEachIndex(cuda, binning.count + 1, SlackFinder<T, Edge>{binning, slack}));
  const int room = cuda.max_shared_bytes / sizeof(unsigned) - 2 * kHotSlots;
  const int64_t blocks = std::max<int64_t>(kBlocksWithTable, CeilDiv(elements, 1 << 30));
  // A table has to catch many of the elements, and more than it takes atomics to merge.
  const bool has_table = 3 * room >= binning.count && 4 * elements >= blocks * binning.count;
  const int own = has_table ? std::min<int>(RoundUp(binning.count, 32), room / 32 * 32) : 0;
  const Grid grid{has_table ? blocks : tiles, dim3(has_table ? kThreadsWithTable : kThreads),
                  (own + 2 * kHotSlots) * static_cast<int>(sizeof(unsigned))};
  return Launch(cuda, grid, CountMany<T, Edge>, binning, slack, elements, counts, own);
}

}  // namespace

absl::StatusOr<Method> EvenEdges::Choose(const CudaContext&, Operands) const {
  return Method{"edges", Cost::Passes(1)};
}

absl::Status EvenEdges::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return RunOn(cuda, *this, args);
}

absl::StatusOr<Method> Histogram::Choose(const CudaContext&, Operands operands) const {
  Method method = MethodOfHistogram(operands);
  method.scratch_bytes =
      SizeOf(operands[0].spec.dtype) == 1 ? kKeyCount<uint8_t> * sizeof(Tally) : sizeof(float);
  return method;
}

absl::Status Histogram::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const auto count = [&]<typename T, typename Edge>(const Binning<T, Edge>& binning,
                                                    int64_t elements,
                                                    int64_t* result) -> absl::Status {
    auto* const counts = reinterpret_cast<Tally*>(result);
    if constexpr (sizeof(T) == 1) {
      auto* const tallies = static_cast<Tally*>(args.scratch);
      RETURN_IF_ERROR(TallyKeys(cuda, binning.input, elements, tallies));
      return ForEachIndex(cuda, kKeyCount<T>, BinTallies<T, Edge>{binning, tallies, counts});
    } else {
      return Count(cuda, binning, elements, counts, static_cast<float*>(args.scratch));
    }
  };
  return RunOn(cuda, *this, args, count);
}

}  // namespace gpulane
