// Overlap-save with blocks that are too large for one kernel, in rounds of some pairs.
//
// An outer pass has each thread transform a few elements that lie far apart, which splits a block
// into that many rows. Once the rows fit a block of threads, one kernel transforms them, multiplies
// by the mask's transform and transforms back. The outer passes are then undone. The first of them
// reads the input and the last writes the output, so most masks take three passes in all.
//
// NaNs and infinities go in as zeros, and fft_repair.cuh puts them back.
#include "base/byte_size.h"
#include "gpu/fft/block_fft.cuh"
#include "gpu/ops/convolve/cuda/fft_repair.cuh"
#include "gpu/ops/convolve/cuda/kernels.cuh"
#include "gpu/ops/convolve/cuda/pair_share.cuh"

namespace gpulane {
namespace fft_rounds {

constexpr int kThreads = 128;
// On an H100, rounds of half this take up to a tenth longer, and larger ones gain no more than
// that.
constexpr int64_t kRoundBytes = 32 * kMiB;

template <typename T>
constexpr int kRadixBits = OuterPassBits(sizeof(T));
template <typename T>
constexpr int kRadix = 1 << kRadixBits<T>;

template <typename T>
struct Round : fft_repair::Arrays<T> {
  PairSteps steps;
  fft_repair::Findings* found;
  Complex<T>* batch;
  int64_t channel = 0;
  int64_t first_pair = 0;
};

// A thread's elements of an outer pass over rows of 2^`bits`.
template <typename T, int kPassBits = kRadixBits<T>>
class Comb {
 public:
  static constexpr int kCount = 1 << kPassBits;
  using Registers = Complex<T>[kCount];

  __device__ Comb(Complex<T>* rows, int bits)
      : bits_(bits),
        lane_bits_(bits - kPassBits),
        row_(ThreadIndex() >> lane_bits_),
        lane_(ThreadIndex() & ((1 << lane_bits_) - 1)),
        first_(rows + (int64_t{row_} << bits) + lane_) {}

  // Where the rows are whole blocks.
  __device__ auto ShareIn(const Round<T>& r) const {
    return PairShare<T, kCount>(r.blocks, bits_, r.steps,
                                r.blocks.PairAt(r.channel, r.first_pair + row_), lane_);
  }

  __device__ __forceinline__ void Load(Registers& v) const {
#pragma unroll
    for (int k = 0; k < kCount; ++k) v[k] = first_[k << lane_bits_];
  }

  __device__ __forceinline__ void Store(const Registers& v) const {
#pragma unroll
    for (int k = 0; k < kCount; ++k) first_[k << lane_bits_] = v[k];
  }

  __device__ __forceinline__ void SplitAndStore(const Registers& v) const {
    Registers split;
    SmallTransform<kCount>(v, split);
    Turn(split);
    Store(split);
  }

  // As BlockFft::Backward(), it inverts between two conjugations.
  __device__ __forceinline__ void LoadAndJoin(Registers& v) const {
    Registers split;
    Load(split);
    Turn(split);
    SmallTransform<kCount>(split, v);
  }

 private:
  __device__ __forceinline__ void Turn(Registers& v) const {
    const T unit = T{-2} / static_cast<T>(1 << bits_);
    TurnByPowers(v, [&](int power) {
      const T half_turns = static_cast<T>(power * lane_) * unit;
      Complex<T> root;
      if constexpr (std::is_same_v<T, float>) {
        sincospif(half_turns, &root.imaginary, &root.real);
      } else {
        sincospi(half_turns, &root.imaginary, &root.real);
      }
      return root;
    });
  }

  const int bits_;
  const int lane_bits_;
  const int row_;
  const int lane_;
  Complex<T>* const first_;
};

template <typename T>
__global__ void __launch_bounds__(kThreads) SplitInput(const __grid_constant__ Round<T> r) {
  __shared__ Complex<T> staged[kRadix<T>][kThreads];
  const Comb<T> comb(r.batch, r.blocks.bits());
  typename Comb<T>::Registers v;
  comb.ShareIn(r).Load(r.input, [&](int k) -> Complex<T>& { return staged[k][threadIdx.x]; }, v);
  if (!AllFinite(v)) [[unlikely]] {
#pragma unroll
    for (int i = 0; i < 2 * kRadix<T>; ++i) {
      T& sample = PartOf(v[i / 2], i % 2);
      if (isfinite(sample)) continue;
      (isnan(sample) ? r.found->nans : r.found->infinities) = 1;
      sample = 0;
    }
  }
  comb.SplitAndStore(v);
}

template <typename T, int kPassBits>
__global__ void __launch_bounds__(kThreads) Split(Complex<T>* rows, int bits) {
  const Comb<T, kPassBits> comb(rows, bits);
  typename Comb<T, kPassBits>::Registers v;
  comb.Load(v);
  comb.SplitAndStore(v);
}

template <typename T, int kPassBits>
__global__ void __launch_bounds__(kThreads) Join(Complex<T>* rows, int bits) {
  const Comb<T, kPassBits> comb(rows, bits);
  typename Comb<T, kPassBits>::Registers v;
  comb.LoadAndJoin(v);
  comb.Store(v);
}

template <typename T>
__global__ void __launch_bounds__(kThreads) JoinOutput(const __grid_constant__ Round<T> r) {
  const Comb<T> comb(r.batch, r.blocks.bits());
  typename Comb<T>::Registers v;
  comb.LoadAndJoin(v);
  unsigned spoilt = 0;
  comb.ShareIn(r).Write(r.output, kAllElements, [&](int half, int k) {
    const T output = half == 0 ? v[k].real : -v[k].imaginary;
    spoilt += isfinite(output) ? 0 : 1;
    return output;
  });
  if (spoilt != 0 && r.nan_masks[r.channel] == 0) atomicAdd(&r.found->spoilt, spoilt);
}

template <typename T, int kBits>
__global__ void FillTable(Complex<T>* table) {
  BlockFft<T, kBits>::FillTable(table);
}

template <typename T>
struct Rows {
  Complex<T>* numbers;
  int64_t count;
  // BlockFft's table.
  const Complex<T>* roots;
  // Each block of overlap-save meets its `size` numbers. With none, the rows are only transformed.
  const Complex<T>* spectrum;
  int64_t size;
};

// A block for each row. They go from the last, which are still in the cache.
template <typename T, int kBits>
__global__ void __launch_bounds__(BlockFft<T, kBits>::kThreads,
                                  kMaxFusedBytes / (sizeof(Complex<T>) << kBits))
    ConvolveRows(const Rows<T> rows) {
  using Fft = BlockFft<T, kBits>;
  const int64_t first = int64_t{gridDim.x - 1 - blockIdx.x} * Fft::kSize + threadIdx.x;
  const Fft fft(SharedMemory<Complex<T>>(), rows.roots);
  typename Fft::Registers v;
#pragma unroll
  for (int k = 0; k < Fft::kRadix; ++k) v[k] = rows.numbers[first + k * Fft::kThreads];
  fft.Forward(v);
  if (rows.spectrum != nullptr) fft.Correlate(v, rows.spectrum + (first & (rows.size - 1)));
#pragma unroll
  for (int k = 0; k < Fft::kRadix; ++k) rows.numbers[first + k * Fft::kThreads] = v[k];
}

template <typename T>
__global__ void SpreadMask(const __grid_constant__ Round<T> r, Complex<T>* spectrum) {
  const T tap = r.blocks.Tap(r.mask, r.channel, ThreadIndex());
  spectrum[ThreadIndex()] = {tap, 0};
  if (isnan(tap)) r.nan_masks[r.channel] = 1;
}

// Splits rows of 2^`bits` until a block of threads holds one. After a convolution, it joins them.
template <typename T, int kRowBits>
absl::Status TransformRows(const CudaContext& cuda, const Rows<T>& rows, int bits) {
  using Fft = BlockFft<T, kRowBits>;
  if (bits == kRowBits) {
    return Launch(cuda, {rows.count / Fft::kSize, dim3(Fft::kThreads), Fft::kSharedBytes},
                  ConvolveRows<T, kRowBits>, rows);
  }
  const bool full = bits - kRowBits >= kRadixBits<T>;
  const int pass_bits = full ? kRadixBits<T> : kShortPassBits;
  const Grid grid = GridFor(rows.count >> pass_bits, kThreads);
  RETURN_IF_ERROR(Launch(cuda, grid, full ? Split<T, kRadixBits<T>> : Split<T, kShortPassBits>,
                         rows.numbers, bits));
  RETURN_IF_ERROR((TransformRows<T, kRowBits>(cuda, rows, bits - pass_bits)));
  if (rows.spectrum == nullptr) return absl::OkStatus();
  return Launch(cuda, grid, full ? Join<T, kRadixBits<T>> : Join<T, kShortPassBits>, rows.numbers,
                bits);
}

// What depends on the mask alone.
template <typename T>
struct Tables {
  Tables(const FftChoice& choice, ScratchCursor& cursor)
      : roots(cursor.Take<Complex<T>>(1 << choice.row_bits)),
        spectrum(cursor.Take<Complex<T>>(choice.blocks.size())),
        nan_masks(cursor.Take<int>(choice.blocks.geometry().channels)) {}

  Complex<T>* roots;
  Complex<T>* spectrum;
  int* nan_masks;
};

template <typename T>
struct Scratch {
  Scratch(const FftChoice& choice, ScratchCursor& cursor)
      : pairs(std::clamp<int64_t>(kRoundBytes / sizeof(Complex<T>) / choice.blocks.size(), 1,
                                  std::max<int64_t>(choice.blocks.pairs_per_channel(), 1))),
        tables(choice, cursor),
        found(cursor.Take<fft_repair::Findings>(1)),
        batch(cursor.Take<Complex<T>>(choice.blocks.size() * std::max<int64_t>(pairs, 2))) {}

  // Of a round.
  int64_t pairs;
  Tables<T> tables;
  fft_repair::Findings* found;
  // It has room to repair half as many pairs, and at least one.
  Complex<T>* batch;
};

template <typename T>
absl::Status Repair(const CudaContext& cuda, const fft_repair::Arrays<T>& arrays,
                    const Scratch<T>& scratch, const KernelArgs& args) {
  fft_repair::Findings found = {};
  RETURN_IF_ERROR(ReadBack(cuda, scratch.found, std::span(&found, 1)));
  if (found.spoilt != 0) RETURN_IF_ERROR(SumSpoiltDirectly(cuda, arrays, found.spoilt, args));
  if (found.nans == 0 && found.infinities == 0) return absl::OkStatus();
  const int64_t count = arrays.blocks.pairs_per_channel();
  const int64_t at_once = std::max<int64_t>(scratch.pairs / 2, 1);
  ScratchCursor room(scratch.batch);
  int* const infinities = room.Take<int>(2 * at_once * arrays.blocks.size() + 1);
  BitWord* const words = room.Take<BitWord>(0);
  for (int64_t channel = 0; channel < arrays.blocks.geometry().channels; ++channel) {
    for (int64_t first = 0; first < count; first += at_once) {
      RETURN_IF_ERROR(PutBack(cuda, arrays, {channel, {first, std::min(first + at_once, count)}},
                              found, words, infinities, args));
    }
  }
  return absl::OkStatus();
}

template <typename T, int kRowBits>
absl::Status Run(const CudaContext& cuda, const FftChoice& choice, const KernelArgs& args) {
  const OverlapSave& blocks = choice.blocks;
  const int64_t size = blocks.size();
  ScratchCursor cursor(args.scratch);
  const Scratch<T> scratch(choice, cursor);
  ScratchCursor kept(args.prepared.data);
  const Tables<T> tables = args.prepared.data != nullptr ? Tables<T>(choice, kept) : scratch.tables;
  Round<T> r{{blocks, args.operands[0].as<T>(), args.operands[1].as<T>(), args.results[0].as<T>(),
              tables.nan_masks},
             {blocks, size / kRadix<T>},
             scratch.found,
             scratch.batch};

  const auto outer = [&](int64_t pairs) { return GridFor(pairs * size / kRadix<T>, kThreads); };
  const auto transform = [&](Complex<T>* rows, int64_t pairs, int bits,
                             const Complex<T>* spectrum) {
    return TransformRows<T, kRowBits>(cuda, {rows, pairs * size, tables.roots, spectrum, size},
                                      bits);
  };

  RETURN_IF_ERROR(Clear(cuda, r.found));
  if (!args.prepared.ready) {
    RETURN_IF_ERROR(Clear(cuda, r.nan_masks, blocks.geometry().channels));
    RETURN_IF_ERROR(Launch(cuda, {1, dim3(512)}, FillTable<T, kRowBits>, tables.roots));
  }
  for (; r.channel < blocks.geometry().channels; ++r.channel) {
    if (!args.prepared.ready) {
      RETURN_IF_ERROR(Launch(cuda, GridFor(size), SpreadMask<T>, r, tables.spectrum));
      RETURN_IF_ERROR(transform(tables.spectrum, 1, blocks.bits(), nullptr));
    }
    for (r.first_pair = 0; r.first_pair < blocks.pairs_per_channel();
         r.first_pair += scratch.pairs) {
      RETURN_IF_ERROR(args.Proceed());
      const int64_t pairs = std::min(scratch.pairs, blocks.pairs_per_channel() - r.first_pair);
      RETURN_IF_ERROR(Launch(cuda, outer(pairs), SplitInput<T>, r));
      RETURN_IF_ERROR(transform(r.batch, pairs, blocks.bits() - kRadixBits<T>, tables.spectrum));
      RETURN_IF_ERROR(Launch(cuda, outer(pairs), JoinOutput<T>, r));
    }
  }
  return Repair<T>(cuda, r, scratch, args);
}

template <template <typename> typename Memory>
int64_t BytesOf(const FftChoice& choice, DType dtype) {
  ScratchCursor cursor;
  dtype == DType::kFloat64 ? void(Memory<double>(choice, cursor))
                           : void(Memory<float>(choice, cursor));
  return cursor.used();
}

}  // namespace fft_rounds

int64_t RoundsScratchBytes(const FftChoice& choice, DType dtype) {
  return fft_rounds::BytesOf<fft_rounds::Scratch>(choice, dtype);
}

// Several masks take turns in the scratch.
int64_t RoundsPreparedBytes(const FftChoice& choice, DType dtype) {
  return choice.blocks.geometry().channels == 1
             ? fft_rounds::BytesOf<fft_rounds::Tables>(choice, dtype)
             : 0;
}

absl::Status ConvolveInRounds(const CudaContext& cuda, const FftChoice& choice,
                              const KernelArgs& args) {
  return DispatchBlockFft(
      args.results[0].spec.dtype, choice.row_bits,
      [&]<typename T, int kBits>() { return fft_rounds::Run<T, kBits>(cuda, choice, args); });
}

}  // namespace gpulane
