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
#include "gpu/ops/convolve/cuda/tile.cuh"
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
  // From one of a thread's elements to the next.
  int64_t input_step;
  int64_t output_step;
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

// Where a thread's elements lie along one axis of one block. Sets of them have a bit for each.
class Positions {
 public:
  // The k-th is at `first` + (k << `step_bits`), or all are at `first` if that is negative. The
  // block's first output is `start`.
  __device__ Positions(const ConvolvedAxis& axis, const OverlapSave::Axis& block, int64_t start,
                       int first, int step_bits)
      : axis_(axis), block_(block), start_(start), first_(first), step_bits_(step_bits) {}

  __device__ int64_t Output(int k = 0) const {
    return start_ + first_ + (step_bits_ < 0 ? 0 : k << step_bits_);
  }
  __device__ int64_t Input(int k = 0) const { return Output(k) + axis_.origin + shift_; }

  // Where all have one position, the boundary rule can bring them inside together.
  __device__ void Extend(Boundary boundary) {
    if (step_bits_ < 0 && boundary != Boundary::kZero)
      shift_ = Locate(Input(), axis_.length, boundary) - Input();
  }

  __device__ bool AllInside() const {
    return start_ + axis_.origin >= 0 && start_ + axis_.origin + block_.size() <= axis_.length &&
           start_ + block_.step <= axis_.outputs;
  }
  __device__ unsigned Inside() const {
    if (shift_ != 0) return ~0U;
    return Before(axis_.length - start_ - axis_.origin) & ~Before(-start_ - axis_.origin);
  }
  __device__ unsigned Needed() const {
    return start_ < axis_.outputs ? Before(axis_.outputs - start_ + axis_.taps - 1) : 0;
  }
  __device__ unsigned Kept() const { return Before(min(block_.step, axis_.outputs - start_)); }

 private:
  __device__ unsigned Before(int64_t end) const {
    const int left = static_cast<int>(max(int64_t{0}, min(end, block_.size()))) - first_;
    const int count = left <= 0 ? 0 : step_bits_ < 0 ? 32 : ((left - 1) >> step_bits_) + 1;
    return count >= 32 ? ~0U : (1U << count) - 1;
  }

  const ConvolvedAxis& axis_;
  const OverlapSave::Axis& block_;
  int64_t start_;
  int first_;
  int step_bits_;
  int64_t shift_ = 0;
};

// Some of a thread's elements of each block of its pair, with a bit for each.
struct Elements {
  unsigned halves[2];
};

// A thread's elements of a pair. They run down one column, or along the row if there is only one.
template <typename T, int kBits>
class Share {
 public:
  using Fft = BlockFft<T, kBits>;

  __device__ Share(const Parameters<T>& p, const OverlapSave::Pair& pair, unsigned lane)
      : p_(p), g_(p.blocks.geometry()), pair_(pair), lane_(lane) {}

  __device__ int64_t channel() const { return g_.FirstTap(pair_.plane.output) - g_.mask_first; }

  template <typename Input>
  __device__ __forceinline__ void Load(const Input* input, const Fft& fft,
                                       Fft::Registers& v) const {
    input += pair_.plane.input;
    Positions y = Down();
    Positions across[] = {Across(0), Across(1)};
    unsigned inside[] = {~0U, ~0U};
    unsigned extended[] = {0, 0};
    if (!(y.AllInside() && across[0].AllInside() && across[1].AllInside())) {
      y.Extend(g_.boundary);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        Positions& x = across[half];
        x.Extend(g_.boundary);
        const unsigned needed = y.Needed() & x.Needed() & (~0U >> (32 - Fft::kRadix));
        inside[half] = needed & y.Inside() & x.Inside();
        if (g_.boundary != Boundary::kZero) extended[half] = needed & ~inside[half];
        // Registers cannot be indexed, so these few go through shared memory.
#pragma unroll 1
        for (unsigned left = extended[half]; left != 0; left &= left - 1) {
          const int k = __ffs(left) - 1;
          Fetch(&PartOf(fft.Own(k), half),
                input + g_.InputOffset(Locate(y.Input(k), g_.y.length, g_.boundary),
                                       Locate(x.Input(k), g_.x.length, g_.boundary)));
        }
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Input* from = input + g_.InputOffset(y.Input(), across[half].Input());
#pragma unroll
      for (int k = 0; k < Fft::kRadix; ++k, from += p_.input_step) {
        PartOf(v[k], half) = (inside[half] >> k & 1) != 0 ? *from : 0;
      }
    }
    if ((extended[0] | extended[1]) == 0) return;
    __pipeline_commit();
    __pipeline_wait_prior(0);
#pragma unroll
    for (int i = 0; i < 2 * Fft::kRadix; ++i) {
      if ((extended[i % 2] >> i / 2 & 1) != 0)
        PartOf(v[i / 2], i % 2) = PartOf(fft.Own(i / 2), i % 2);
    }
  }

  __device__ __forceinline__ void Store(Fft::Registers& v) const {
    Write({{~0U, ~0U}}, [&](int half, int k) { return PartOf(v[k], half); });
  }

  __device__ __forceinline__ void StoreNans(Elements which) const {
    Write(which, [](int, int) { return std::numeric_limits<T>::quiet_NaN(); });
  }

  __device__ __forceinline__ static bool Finite(const Fft::Registers& v) {
    if (Fft::SurelyFinite(v)) [[likely]]
      return true;
    T poison = 0;
#pragma unroll
    for (int k = 0; k < Fft::kRadix; ++k)
      poison = fma(v[k].real, T{0}, fma(v[k].imaginary, T{0}, poison));
    return poison == 0;
  }

  // Puts zeros in their places.
  __device__ __forceinline__ static Elements TakeNans(Fft::Registers& v) {
    Elements nans = {};
#pragma unroll
    for (int i = 0; i < 2 * Fft::kRadix; ++i) {
      if (!isnan(PartOf(v[i / 2], i % 2))) continue;
      PartOf(v[i / 2], i % 2) = 0;
      nans.halves[i % 2] |= 1U << i / 2;
    }
    return nans;
  }

 private:
  static constexpr int kThreadBits = kBits - (Fft::kRadix == 16 ? 4 : 5);

  __device__ static T& PartOf(Complex<T>& number, int half) {
    return half == 0 ? number.real : number.imaginary;
  }

  template <typename Value>
  __device__ __forceinline__ void Write(Elements which, Value value) const {
    const Positions y = Down();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Positions x = Across(half);
      const unsigned kept = y.Kept() & x.Kept() & which.halves[half];
      T* to = p_.output + pair_.plane.output + g_.OutputOffset(y.Output(), x.Output());
#pragma unroll
      for (int k = 0; k < Fft::kRadix; ++k, to += p_.output_step) {
        if ((kept >> k & 1) != 0) *to = value(half, k);
      }
    }
  }

  __device__ Positions Down() const {
    const int bits = p_.blocks.x().bits;
    return Positions(g_.y, p_.blocks.y(), pair_.y, lane_ >> bits, kThreadBits - bits);
  }
  __device__ Positions Across(int half) const {
    const OverlapSave::Axis& x = p_.blocks.x();
    return Positions(g_.x, x, pair_.x + half * x.step, lane_ & ((1 << x.bits) - 1),
                     x.bits == kBits ? kThreadBits : -1);
  }

  const Parameters<T>& p_;
  const Geometry& g_;
  const OverlapSave::Pair pair_;
  const unsigned lane_;
};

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
  if (role.writes) Share<T, kBits>(p, role.pair, role.lane).StoreNans(marked);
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
  const Share<T, kBits> share(p, role.pair, role.lane);
  const Complex<T>* spectrum = p.spectra + share.channel() * Fft::kSize + role.lane;
  typename Fft::Registers v;
  p.input.Visit([&](const auto* input) { share.Load(input, fft, v); });
  Elements nans;
  const bool suspect = !Fft::SurelyFinite(v);
  if (suspect) [[unlikely]]
    nans = share.TakeNans(v);

  AwaitPreviousKernel();
  // The taps run forwards, so the product is with the conjugate of the mask's transform.
  fft.Forward(v);
  // A multiprocessor holds only two of these blocks, which is too few to hide their loads.
  if constexpr (std::is_same_v<T, double> && kBits == 12 && !kInterleaved)
    PrefetchLaterPair<T, Fft::kThreads>(p, role.pair);
#pragma unroll
  for (int k = 0; k < Fft::kRadix; ++k) v[k] = v[k].Conjugate() * spectrum[k * Fft::kThreads];
  fft.Backward(v);

#pragma unroll
  for (int k = 0; k < Fft::kRadix; ++k) v[k] = v[k].Conjugate();
  if (role.writes) share.Store(v);
  const bool finite = share.Finite(v);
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
  const int rows = Fft::kThreads >> blocks.x().bits;
  const int columns = rows > 0 ? 0 : Fft::kThreads;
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
      .input_step = g.InputOffset(rows, columns),
      .output_step = g.OutputOffset(rows, columns),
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

template <typename T>
absl::Status ConvolveByFusedFft(const CudaContext& cuda, const OverlapSave& blocks, int channels,
                                const KernelArgs& args) {
  const int bits = blocks.y().bits + blocks.x().bits;
  if constexpr (std::is_same_v<T, float>) {
    if (bits == 14) return fused_fft::Run<T, 14>(cuda, blocks, channels, args);
    if (bits == 13) return fused_fft::Run<T, 13>(cuda, blocks, channels, args);
  }
  if (bits == 12) return fused_fft::Run<T, 12>(cuda, blocks, channels, args);
  if (bits == 11) return fused_fft::Run<T, 11>(cuda, blocks, channels, args);
  return fused_fft::Run<T, 10>(cuda, blocks, channels, args);
}

template absl::Status ConvolveByFusedFft<float>(const CudaContext&, const OverlapSave&, int,
                                                const KernelArgs&);
template absl::Status ConvolveByFusedFft<double>(const CudaContext&, const OverlapSave&, int,
                                                 const KernelArgs&);

}  // namespace gpulane
