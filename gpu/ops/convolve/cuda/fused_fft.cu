// Overlap-save in one kernel. A block of threads reads a pair of blocks, transforms it, multiplies
// by the mask's transform, transforms back and writes what is right, so the data crosses device
// memory once.
//
// With kInterleaved, a block does so for several neighbouring channels, so that it uses all of each
// sector that it reads and writes. Its threads are then [lanes, channels]: y and x of threadIdx.
#include <algorithm>
#include <limits>

#include "gpu/fft/block_fft.cuh"
#include "gpu/ops/convolve/cuda/gpu_times.h"
#include "gpu/ops/convolve/cuda/kernels.cuh"
#include "gpu/ops/convolve/cuda/pair_share.cuh"
#include "gpu/ops/convolve/nan_windows.h"
#include "gpu/ops/convolve/overlap_save.h"

namespace gpulane {
namespace fused_fft {

template <typename T>
struct Parameters {
  OverlapSave blocks;
  Samples<T> input;
  const T* mask;
  T* output;
  Complex<T>* table;
  // For each channel, in the order of the threads' registers.
  Complex<T>* spectra;
  // The grid is [groups, middle, down, across, bands of channels].
  int64_t down;
  int64_t across;
  int64_t bands;
  // From one channel's shared memory to the next's.
  int pitch;
  PairSteps steps;
  // The length of a signal whose samples are neighbours, and for other inputs 0.
  int64_t prefetched;
};

// A block for each channel. All write the same table.
template <typename T, int kBits>
__global__ void __launch_bounds__(BlockFft<T, kBits>::kThreads)
    TransformMasks(const __grid_constant__ Parameters<T> p) {
  using Fft = BlockFft<T, kBits>;
  // It occupies few multiprocessors, and the others can load their first pairs meanwhile.
  LetNextKernelStart();
  typename Fft::Registers v;
#pragma unroll
  for (int k = 0; k < Fft::kRadix; ++k) {
    v[k] = {p.blocks.Tap(p.mask, blockIdx.x, threadIdx.x + k * Fft::kThreads), 0};
  }
  Fft::FillTable(p.table);
  Fft(SharedMemory<Complex<T>>(), p.table).Forward(v);
  Complex<T>* spectrum = p.spectra + int64_t{blockIdx.x} * Fft::kSize + threadIdx.x;
#pragma unroll
  for (int k = 0; k < Fft::kRadix; ++k) spectrum[k * Fft::kThreads] = v[k];
}

// A thread's part in the grid.
template <typename T, bool kInterleaved>
struct Role {
  __device__ __forceinline__ explicit Role(const Parameters<T>& p)
      : lane(kInterleaved ? threadIdx.y : threadIdx.x),
        shared(SharedMemory<Complex<T>>() + (kInterleaved ? threadIdx.x * p.pitch : 0)) {
    const Geometry& g = p.blocks.geometry();
    unsigned index = blockIdx.x;
    int64_t inner = NextCoordinate(index, p.bands);
    if (kInterleaved) inner = inner * blockDim.x + threadIdx.x;
    // Threads past the last channel repeat it, since all have to reach the barriers.
    writes = !kInterleaved || inner < g.inner;
    pair.x = g.x.window.begin + NextCoordinate(index, p.across) * 2 * p.blocks.x().step;
    pair.y = g.y.window.begin + NextCoordinate(index, p.down) * p.blocks.y().step;
    const int64_t mid = NextCoordinate(index, g.middle);
    pair.plane = g.PlaneAt(g.groups.begin + index, mid, writes ? inner : g.inner - 1);
  }

  unsigned lane;
  Complex<T>* shared;
  bool writes;
  OverlapSave::Pair pair;
};

template <typename T, int kBits, bool kInterleaved>
__device__ auto ShareOf(const Parameters<T>& p, const Role<T, kInterleaved>& role) {
  return PairShare<T, BlockFft<T, kBits>::kRadix>(p.blocks, kBits, p.steps, role.pair, role.lane);
}

// Puts zeros in their places.
template <typename T, int kRadix>
__device__ __forceinline__ Elements TakeNans(Complex<T> (&v)[kRadix]) {
  Elements nans = {};
#pragma unroll
  for (int i = 0; i < 2 * kRadix; ++i) {
    if (!isnan(PartOf(v[i / 2], i % 2))) continue;
    PartOf(v[i / 2], i % 2) = 0;
    nans.halves[i % 2] |= 1U << i / 2;
  }
  return nans;
}

// As nan_windows.h says, with the bits in the transform's shared memory. `found` is null for a
// thread that has none. As a pointer it takes no registers during the transform.
template <typename T, int kBits, bool kInterleaved>
__device__ __noinline__ void MarkNans(const Parameters<T>& p, const Elements* found) {
  const Elements nans = found != nullptr ? *found : Elements{};
  using Fft = BlockFft<T, kBits>;
  constexpr int kWords = 2 * Fft::kSize / kWordBits;
  const Role<T, kInterleaved> role(p);
  const auto word_of = [&](int half, int k) {
    return (half * Fft::kSize + k * Fft::kThreads + role.lane) / kWordBits;
  };
  const unsigned bit = role.lane % kWordBits;
  auto* words = reinterpret_cast<BitWord*>(role.shared);
  BitWord* next = words + kWords;

  for (int i = role.lane; i < kWords; i += Fft::kThreads) words[i] = 0;
  __syncthreads();
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    for (unsigned left = nans.halves[half]; left != 0; left &= left - 1)
      atomicOr(&words[word_of(half, __ffs(left) - 1)], 1U << bit);
  }
  __syncthreads();
  WindowShifts shifts(p.blocks);
  while (const int shift = shifts.Next()) {
    for (int i = role.lane; i < kWords; i += Fft::kThreads)
      next[i] = WidenedWord(words, kWords, i, shift);
    std::swap(words, next);
    __syncthreads();
  }

  Elements marked = {};
#pragma unroll
  for (int i = 0; i < 2 * Fft::kRadix; ++i)
    marked.halves[i % 2] |= (words[word_of(i % 2, i / 2)] >> bit & 1) << i / 2;
  const auto nan = [](int, int) { return std::numeric_limits<T>::quiet_NaN(); };
  if (role.writes) ShareOf<T, kBits>(p, role).Write(p.output, marked, nan);
}

// For a pair that has an infinity, or whose transform has overflowed. The masks that fit a block
// are short enough for this to take a fraction of a second in a launch.
template <typename T, bool kInterleaved>
__device__ __noinline__ void RecomputeDirectly(const Parameters<T>& p) {
  constexpr int kAtOnce = 4;
  const OverlapSave& blocks = p.blocks;
  const Geometry& g = blocks.geometry();
  const Role<T, kInterleaved> role(p);
  const OverlapSave::Pair& pair = role.pair;
  const int lanes = kInterleaved ? blockDim.y : blockDim.x;
  const int size = blocks.size();
  T* tile = &role.shared->real;
  p.input.Visit([&](const auto* input) {
#pragma unroll 1
    for (int i = role.lane; i < 2 * size; i += lanes)
      tile[i] = blocks.Sample(input, pair, i >= size, i & (size - 1));
  });
  __syncthreads();

  // The outputs that are kept lie before this, and their windows within the block.
  const int end = size - ((g.y.taps - 1) << blocks.x().bits) - (g.x.taps - 1);
  const T* mask = p.mask + g.FirstTap(pair.plane.output);
#pragma unroll 1
  for (int first = role.lane; first < 2 * end && role.writes; first += kAtOnce * lanes) {
    int at[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const int index = min(first + i * lanes, 2 * end - 1);
      at[i] = index < end ? index : index - end + size;
    }
    Total<T> totals[kAtOnce] = {};
    for (int ty = 0; ty < g.y.taps; ++ty) {
      for (int chain = 0; chain < g.x.taps; chain += kChainLength<T>) {
        const T* samples = tile + (ty << blocks.x().bits) + chain;
        const T* weight = mask + ty * g.y.mask_stride + chain * g.x.mask_stride;
        const int taps = min(int64_t{kChainLength<T>}, g.x.taps - chain);
        T sums[kAtOnce] = {};
#pragma unroll 4
        for (int t = 0; t < taps; ++t, weight += g.x.mask_stride) {
#pragma unroll
          for (int i = 0; i < kAtOnce; ++i) sums[i] = fma(*weight, samples[at[i] + t], sums[i]);
        }
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) totals[i] += sums[i];
      }
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const auto [y, x, kept] = blocks.PlaceOf(pair, at[i] >= size, at[i] & (size - 1));
      if (kept) p.output[pair.plane.output + g.OutputOffset(y, x)] = totals[i];
    }
  }
}

// Has the L2 cache fetch the pair of a signal that the GPU will begin at about when this one ends.
template <typename T, int kThreads>
__device__ __forceinline__ void PrefetchLaterPair(const Parameters<T>& p,
                                                  const OverlapSave::Pair& pair) {
  constexpr int kPairsAhead = 264;
  constexpr int kLine = 128 / sizeof(T);
  const int64_t span = 2 * p.blocks.x().step;
  p.input.Visit([&](const auto* input) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int own = (threadIdx.x + i * kThreads) * kLine;
      const int64_t at = pair.x + kPairsAhead * span + own;
      if (at < p.prefetched && own < span)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(input + pair.plane.input + at));
    }
  });
}

// As many threads as leave each one twice the registers that its numbers take.
template <typename T, int kBits>
inline constexpr int kResidentThreads =
    kMaxFusedBytes / (BlockFft<T, kBits>::kRadix * sizeof(Complex<T>));
template <typename T, int kBits, bool kInterleaved>
inline constexpr int kMaxThreads =
    kInterleaved ? kResidentThreads<T, kBits> : BlockFft<T, kBits>::kThreads;

template <typename T, int kBits, bool kInterleaved>
__global__ void __launch_bounds__(kMaxThreads<T, kBits, kInterleaved>,
                                  kResidentThreads<T, kBits> / kMaxThreads<T, kBits, kInterleaved>)
    ConvolvePairs(const __grid_constant__ Parameters<T> p) {
  using Fft = BlockFft<T, kBits>;
  const Role<T, kInterleaved> role(p);
  const Fft fft(role.shared, p.table, role.lane, kInterleaved);
  const auto share = ShareOf<T, kBits>(p, role);
  const Complex<T>* spectrum = p.spectra + share.channel() * Fft::kSize + role.lane;
  typename Fft::Registers v;
  const auto staged = [&](int k) -> Complex<T>& { return fft.Own(k); };
  p.input.Visit([&](const auto* input) { share.Load(input, staged, v); });
  Elements nans;
  const bool suspect = !Fft::SurelyFinite(v);
  if (suspect) [[unlikely]]
    nans = TakeNans(v);

  AwaitPreviousKernel();
  fft.Forward(v);
  // A multiprocessor holds only two of these blocks, which is too few to hide their loads.
  if constexpr (std::is_same_v<T, double> && kBits == 12 && !kInterleaved)
    PrefetchLaterPair<T, Fft::kThreads>(p, role.pair);
  fft.Correlate(v, spectrum);

#pragma unroll
  for (int k = 0; k < Fft::kRadix; ++k) v[k] = v[k].Conjugate();
  if (role.writes)
    share.Write(p.output, kAllElements, [&](int half, int k) { return PartOf(v[k], half); });
  bool finite = Fft::SurelyFinite(v);
  if (!finite) [[unlikely]]
    finite = AllFinite(v);
  if (!__syncthreads_or(!finite || suspect)) return;
  if (__syncthreads_or(!finite)) {
    RecomputeDirectly<T, kInterleaved>(p);
  } else {
    MarkNans<T, kBits, kInterleaved>(p, suspect ? &nans : nullptr);
  }
}

template <typename T, int kBits>
absl::Status Run(const CudaContext& cuda, const OverlapSave& blocks, int channels,
                 const KernelArgs& args) {
  using Fft = BlockFft<T, kBits>;
  const Geometry& g = blocks.geometry();
  auto* scratch =
      static_cast<Complex<T>*>(args.prepared.data != nullptr ? args.prepared.data : args.scratch);
  static_assert(Fft::kTableSize <= Fft::kSize);
  const Parameters<T> p{
      .blocks = blocks,
      .input = Samples<T>(args.operands[0]),
      .mask = args.operands[1].as<T>(),
      .output = args.results[0].as<T>(),
      .table = scratch,
      .spectra = scratch + Fft::kSize,
      .down = CeilDiv(g.y.window.size(), blocks.y().step),
      .across = CeilDiv(g.x.window.size(), 2 * blocks.x().step),
      .bands = CeilDiv(g.inner, channels),
      // Keeps the threads of a warp, which alternate among the channels, in separate banks.
      .pitch = Fft::kSharedBytes / int{sizeof(Complex<T>)} +
               static_cast<int>(CeilDiv(128 / sizeof(Complex<T>), channels)),
      .steps = {blocks, Fft::kThreads},
      .prefetched = g.y.length == 1 && g.inner == 1 ? g.x.length : 0};
  Grid grid{g.channels, dim3(Fft::kThreads), Fft::kSharedBytes};
  if (!args.prepared.ready) RETURN_IF_ERROR(Launch(cuda, grid, TransformMasks<T, kBits>, p));
  grid.blocks = g.groups.size() * g.middle * p.down * p.across * p.bands;
  grid.early = !args.prepared.ready;
  if constexpr (Fft::kThreads < kResidentThreads<T, kBits>) {
    if (channels > 1) {
      grid.threads = dim3(channels, Fft::kThreads);
      grid.shared_bytes = channels * p.pitch * int{sizeof(Complex<T>)};
      return Launch(cuda, grid, ConvolvePairs<T, kBits, true>, p);
    }
  }
  return Launch(cuda, grid, ConvolvePairs<T, kBits, false>, p);
}

}  // namespace fused_fft

absl::Status ConvolveByFusedFft(const CudaContext& cuda, const FftChoice& choice,
                                const KernelArgs& args) {
  return DispatchBlockFft(
      args.results[0].spec.dtype, choice.row_bits, [&]<typename T, int kBits>() {
        return fused_fft::Run<T, kBits>(cuda, choice.blocks, choice.fused_channels, args);
      });
}

}  // namespace gpulane
