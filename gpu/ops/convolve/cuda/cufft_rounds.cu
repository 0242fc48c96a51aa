// Overlap-save on cuFFT, in rounds: cut a batch of pairs out of the input, transform them, multiply
// by the mask's transform, transform back, and keep what is right. A thread takes kItems elements
// of one pair. NaNs and infinities go in as zeros, and cufft_repair.cuh puts them back.
#include <bit>

#include "base/byte_size.h"
#include "gpu/fft/block_fft.cuh"
#include "gpu/fft/cufft.h"
#include "gpu/ops/convolve/cuda/cufft_repair.cuh"
#include "gpu/ops/convolve/cuda/kernels.cuh"
#include "gpu/ops/convolve/overlap_save.h"

namespace gpulane {
namespace {

constexpr int kItems = 8;

// A round's five passes then stay in the L2 cache.
constexpr int64_t kRoundBytes = 16 * kMiB;

template <typename T>
struct Round : cufft_repair::Arrays<T> {
  Complex<T>* spectrum;
  Complex<T>* batch;
  cufft_repair::Findings* found;
  int64_t channel;
  Range pairs;

  __device__ T Finite(T sample) const {
    if (isfinite(sample)) return sample;
    (isnan(sample) ? found->nans : found->infinities) = 1;
    return 0;
  }
};

// A thread's share of a round: elements `first`, `first` + `step` and so on of pair `index`.
struct Share {
  __device__ explicit Share(const OverlapSave& blocks)
      : step(blocks.size() / kItems),
        index(ThreadIndex() >>
              (blocks.y().bits + blocks.x().bits - std::countr_zero(unsigned{kItems}))),
        first(ThreadIndex() & (step - 1)) {}

  int step;
  int index;
  int first;
};

template <typename T>
__global__ void SpreadMask(const __grid_constant__ Round<T> r) {
  const int64_t at = ThreadIndex();
  if (at >= r.blocks.size()) return;
  const T tap = r.blocks.Tap(r.mask, r.channel, at);
  r.spectrum[at] = {tap, 0};
  if (isnan(tap)) r.nan_masks[r.channel] = 1;
}

template <typename T>
__global__ void CutPairs(const __grid_constant__ Round<T> r) {
  const Share share(r.blocks);
  if (share.index >= r.pairs.size()) return;
  const Geometry& g = r.blocks.geometry();
  const OverlapSave::Pair pair = r.blocks.PairAt(r.channel, r.pairs.begin + share.index);
  Complex<T>* block = r.batch + share.index * r.blocks.size();
  const int64_t y = pair.y + g.y.origin;
  const int64_t x = pair.x + g.x.origin;
  const OverlapSave::Axis& across = r.blocks.x();

  if (y >= 0 && y + r.blocks.y().size() <= g.y.length && x >= 0 &&
      x + across.step + across.size() <= g.x.length) {
    const T* corner = r.input + pair.plane.input + g.InputOffset(y, x);
    Complex<T> samples[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const int at = share.first + i * share.step;
      const T* sample = corner + g.InputOffset(at >> across.bits, at & (across.size() - 1));
      samples[i] = {sample[0], sample[across.step * g.inner]};
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      block[share.first + i * share.step] = {r.Finite(samples[i].real),
                                             r.Finite(samples[i].imaginary)};
    return;
  }
#pragma unroll 1
  for (int at = share.first; at < r.blocks.size(); at += share.step) {
    block[at] = {r.Finite(r.blocks.Sample(r.input, pair, 0, at)),
                 r.Finite(r.blocks.Sample(r.input, pair, 1, at))};
  }
}

template <typename T>
__global__ void Multiply(const Complex<T>* __restrict__ spectrum, int size, int count,
                         Complex<T>* __restrict__ batch) {
  // Half as far apart as there are elements, so that two loads are in flight.
  const int index = ThreadIndex();
  if (index >= count / 2) return;
  const int at[] = {index, index + count / 2};
  const Complex<T> a[] = {batch[at[0]], batch[at[1]]};
#pragma unroll
  for (int i = 0; i < 2; ++i) batch[at[i]] = a[i] * spectrum[at[i] & (size - 1)].Conjugate();
}

template <typename T>
__global__ void KeepOutputs(const __grid_constant__ Round<T> r) {
  const Share share(r.blocks);
  if (share.index >= r.pairs.size()) return;
  Complex<T> values[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    values[i] = r.batch[share.index * r.blocks.size() + share.first + i * share.step];
  }
  const OverlapSave::Pair pair = r.blocks.PairAt(r.channel, r.pairs.begin + share.index);
  unsigned spoilt = 0;
#pragma unroll
  for (int i = 0; i < 2 * kItems; ++i) {
    const auto [y, x, kept] = r.blocks.PlaceOf(pair, i % 2, share.first + i / 2 * share.step);
    const T value = i % 2 == 0 ? values[i / 2].real : values[i / 2].imaginary;
    if (kept) r.output[pair.plane.output + r.blocks.geometry().OutputOffset(y, x)] = value;
    spoilt += kept && !isfinite(value);
  }
  if (spoilt != 0 && r.nan_masks[r.channel] == 0) atomicAdd(&r.found->spoilt, spoilt);
}

// Counts are powers of two, so that few plans serve all requests.
Cufft::Batch BatchFor(const OverlapSave& blocks, DType dtype) {
  Cufft::Batch batch{dtype == DType::kFloat64, static_cast<int>(blocks.y().size()),
                     static_cast<int>(blocks.x().size()), 1};
  while (batch.count < blocks.pairs_per_channel() && 2 * batch.bytes() <= kRoundBytes)
    batch.count *= 2;
  return batch;
}

template <typename T>
struct Scratch {
  Scratch(const OverlapSave& blocks, const Cufft::Batch& shape, ScratchCursor& cursor)
      : spectrum(cursor.Take<Complex<T>>(blocks.size())),
        batch(cursor.Take<Complex<T>>(blocks.size() * shape.count)),
        work(cursor.Take<Complex<T>>(blocks.size() * shape.count + 1)),
        found(cursor.Take<cufft_repair::Findings>(1)),
        nan_masks(cursor.Take<int>(blocks.geometry().channels)) {}

  Complex<T>* spectrum;
  Complex<T>* batch;
  Complex<T>* work;
  cufft_repair::Findings* found;
  int* nan_masks;
};

template <typename T>
absl::Status Repair(const CudaContext& cuda, const cufft_repair::Arrays<T>& arrays,
                    const Scratch<T>& scratch, int64_t pairs_in_round, const KernelArgs& args) {
  cufft_repair::Findings found = {};
  RETURN_IF_ERROR(ReadBack(cuda, scratch.found, std::span(&found, 1)));
  if (found.spoilt != 0) RETURN_IF_ERROR(SumSpoiltDirectly(cuda, arrays, found.spoilt, args));
  if (found.nans == 0 && found.infinities == 0) return absl::OkStatus();
  const int64_t count = arrays.blocks.pairs_per_channel();
  for (int64_t channel = 0; channel < arrays.blocks.geometry().channels; ++channel) {
    for (int64_t first = 0; first < count; first += pairs_in_round) {
      RETURN_IF_ERROR(PutBack(
          cuda, arrays, {channel, {first, std::min(first + pairs_in_round, count)}}, found,
          reinterpret_cast<BitWord*>(scratch.batch), reinterpret_cast<int*>(scratch.work), args));
    }
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status ConvolveInRounds(const CudaContext& cuda, const OverlapSave& blocks,
                              const KernelArgs& args) {
  const Cufft::Batch batch = BatchFor(blocks, args.results[0].spec.dtype);
  const Cufft::Batch single{batch.double_precision, batch.rows, batch.columns, 1};
  const int64_t size = blocks.size();
  ScratchCursor cursor(args.scratch);
  Scratch<T> scratch(blocks, batch, cursor);
  if (args.prepared.data != nullptr) {
    scratch.spectrum = static_cast<Complex<T>*>(args.prepared.data);
    scratch.nan_masks = reinterpret_cast<int*>(scratch.spectrum + size);
  }
  Round<T> r{{blocks, args.operands[0].as<T>(), args.operands[1].as<T>(), args.results[0].as<T>(),
              scratch.nan_masks},
             scratch.spectrum,
             scratch.batch,
             scratch.found};
  const auto transform = [&](const Cufft::Batch& shape, bool inverse, void* data) {
    return cuda.cufft->Transform(shape, inverse, data, data, scratch.work, cuda.stream);
  };

  RETURN_IF_ERROR(Clear(cuda, r.found));
  if (!args.prepared.ready) RETURN_IF_ERROR(Clear(cuda, r.nan_masks, blocks.geometry().channels));
  for (r.channel = 0; r.channel < blocks.geometry().channels; ++r.channel) {
    if (!args.prepared.ready) {
      RETURN_IF_ERROR(Launch(cuda, GridFor(size), SpreadMask<T>, r));
      RETURN_IF_ERROR(transform(single, false, r.spectrum));
    }
    for (int64_t first = 0; first < blocks.pairs_per_channel(); first += batch.count) {
      RETURN_IF_ERROR(args.Proceed());
      // A last round that is short transforms some stale blocks, which nothing reads.
      r.pairs = {first, std::min(first + batch.count, blocks.pairs_per_channel())};
      const int64_t count = r.pairs.size() * size;
      RETURN_IF_ERROR(Launch(cuda, GridFor(count / kItems), CutPairs<T>, r));
      RETURN_IF_ERROR(transform(batch, false, r.batch));
      RETURN_IF_ERROR(
          Launch(cuda, GridFor(count / 2), Multiply<T>, r.spectrum, size, count, r.batch));
      RETURN_IF_ERROR(transform(batch, true, r.batch));
      RETURN_IF_ERROR(Launch(cuda, GridFor(count / kItems), KeepOutputs<T>, r));
    }
  }
  return Repair<T>(cuda, r, scratch, batch.count, args);
}

}  // namespace

int64_t CufftScratchBytes(const OverlapSave& blocks, DType dtype) {
  const Cufft::Batch batch = BatchFor(blocks, dtype);
  ScratchCursor cursor;
  batch.double_precision ? void(Scratch<double>(blocks, batch, cursor))
                         : void(Scratch<float>(blocks, batch, cursor));
  return cursor.used();
}

// The spectrum of a single mask, and whether that has a NaN. Several masks take turns in the
// scratch.
int64_t CufftPreparedBytes(const OverlapSave& blocks, DType dtype) {
  return blocks.geometry().channels == 1 ? blocks.size() * 2 * SizeOf(dtype) + int{sizeof(int)} : 0;
}

absl::Status ConvolveByCufft(const CudaContext& cuda, const Geometry& geometry,
                             const KernelArgs& args) {
  const bool single = args.results[0].spec.dtype == DType::kFloat32;
  return (single ? ConvolveInRounds<float> : ConvolveInRounds<double>)(cuda, OverlapSave(geometry),
                                                                       args);
}

}  // namespace gpulane
