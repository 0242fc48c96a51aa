// Sorts one line of float keys. CUB's order is NumPy's but for NaNs, which it puts at both ends by
// their sign, in the order of their bits. Three kernels then put that right, and end at once where
// there is nothing to do, so that the host need not wait to learn of NaNs.
#pragma once

#include "gpu/array/convert.h"
#include "gpu/ops/sort/cuda/radix.cuh"
#include "gpu/ops/sort/sort.h"

namespace gpulane {
namespace float_sort {

constexpr int kThreads = 256;
constexpr int kMaxWarps = 8192;
constexpr int kAtOnce = 8;

// What CUB's result has.
template <typename T>
struct Findings {
  Range numbers;
  // Whether NaNs differ in their bits, so that their order matters. Otherwise all are this one.
  bool mixed;
  T nan;
};

template <typename T>
struct Line {
  // Each warp has one piece of the input, in the order of the warps.
  __device__ Range PieceOfWarp() const {
    const int64_t size = RoundUp(CeilDiv(count, int64_t{gridDim.x} * kThreads / kWarp), kWarp);
    const int64_t begin = ThreadIndex() / kWarp * size;
    return {begin, min(begin + size, count)};
  }

  // Calls visit(nan, place) for each NaN of the warp's piece, with its place among those. Gives
  // their number.
  template <typename Visitor>
  __device__ int64_t ForNans(Visitor visit) const {
    const Range piece = PieceOfWarp();
    const int lane = threadIdx.x % kWarp;
    int64_t seen = 0;
    for (int64_t first = piece.begin; first < piece.end; first += kAtOnce * kWarp) {
      T own[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const int64_t at = first + i * kWarp + lane;
        own[i] = at < piece.end ? input[at] : T{};
      }
#pragma unroll
      for (const T element : own) {
        const unsigned lanes = __ballot_sync(~0U, IsNan(element));
        if (IsNan(element)) visit(element, seen + __popc(lanes & ((1U << lane) - 1)));
        seen += __popc(lanes);
      }
    }
    return seen;
  }

  int64_t count;
  const T* input;
  T* sorted;
  T* spare;
  Findings<T>* findings;
  // For each warp, the NaNs in its piece.
  int64_t* nans;
};

// One warp counts how many elements at the start satisfy `holds`, if no later one does.
template <typename Predicate>
__device__ int64_t CountLeading(int64_t count, Predicate holds) {
  int64_t found = 0;
  for (int64_t left = holds(0) ? count : 0; left > 0;) {
    const int64_t step = CeilDiv(left, kWarp);
    const int64_t last = (threadIdx.x + 1) * step - 1;
    const int64_t passed = step * __popc(__ballot_sync(~0U, last < left && holds(found + last)));
    found += passed;
    left = min(step - 1, left - passed);
  }
  return found;
}

template <typename T>
__global__ void Survey(Line<T> line) {
  const auto bits = [&](int64_t i) { return std::bit_cast<Unsigned<sizeof(T)>>(line.sorted[i]); };
  const auto is_nan_like = [&](int64_t i, int64_t other) {
    return IsNan(line.sorted[i]) && (bits(i) ^ bits(other)) >> (8 * sizeof(T) - 1) == 0;
  };
  const int64_t last = line.count - 1;
  const int64_t after =
      CountLeading(line.count, [&](int64_t i) { return is_nan_like(last - i, last); });
  const int64_t before =
      CountLeading(line.count - after, [&](int64_t i) { return is_nan_like(i, 0); });
  const int64_t first_nan = before > 0 ? 0 : line.count - after;
  const int64_t last_nan = after > 0 ? last : before - 1;
  if (threadIdx.x != 0) return;
  *line.findings = {.numbers = {before, line.count - after},
                    .mixed = before + after > 0 && bits(first_nan) != bits(last_nan),
                    .nan = line.sorted[0]};
}

// The whole grid copies.
template <typename T>
__device__ void Copy(T* to, const T* from, int64_t count) {
  constexpr int64_t kTile = kAtOnce * kThreads;
  for (int64_t first = blockIdx.x * kTile + threadIdx.x; first < count;
       first += gridDim.x * kTile) {
    T own[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) own[i] = from[min(first + i * kThreads, count - 1)];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (first + i * kThreads < count) to[first + i * kThreads] = own[i];
    }
  }
}

template <typename T>
__global__ void __launch_bounds__(kThreads) SetAside(Line<T> line) {
  const Findings<T> found = *line.findings;
  if (found.numbers.begin > 0)
    Copy(line.spare, line.sorted + found.numbers.begin, found.numbers.size());
  if (!found.mixed) return;
  const int64_t nans = line.ForNans([](T, int64_t) {});
  if (threadIdx.x % kWarp == 0) line.nans[ThreadIndex() / kWarp] = nans;
}

template <typename T>
__global__ void __launch_bounds__(kThreads) PutBack(Line<T> line) {
  const Findings<T> found = *line.findings;
  if (found.numbers.begin > 0) Copy(line.sorted, line.spare, found.numbers.size());
  T* const nans = line.sorted + found.numbers.size();
  if (!found.mixed) {
    for (int64_t i = ThreadIndex(); i < found.numbers.begin; i += gridDim.x * kThreads)
      nans[i] = found.nan;
    return;
  }
  int64_t earlier = 0;
  for (int warp = threadIdx.x % kWarp; warp < ThreadIndex() / kWarp; warp += kWarp)
    earlier += line.nans[warp];
  for (int distance = 1; distance < kWarp; distance *= 2)
    earlier += __shfl_xor_sync(~0U, earlier, distance);
  line.ForNans([&](T nan, int64_t place) { nans[earlier + place] = nan; });
}

}  // namespace float_sort

template <typename T>
class FloatSort {
 public:
  absl::Status Reserve(const CudaContext& cuda, const Sort&, const ArraySpec& keys,
                       ScratchCursor& scratch) {
    line_.count = keys.count();
    line_.findings = scratch.Take<float_sort::Findings<T>>(1);
    line_.nans = scratch.Take<int64_t>(float_sort::kMaxWarps);
    RETURN_IF_ERROR(RadixSortLine<T>(cuda, sorting_, nullptr, nullptr, line_.count));
    // CUB is done with its memory by the time that the numbers are set aside.
    sorting_.data = scratch.Take<char>(std::max<int64_t>(sorting_.bytes, keys.bytes()));
    line_.spare = static_cast<T*>(sorting_.data);
    return absl::OkStatus();
  }

  absl::Status Run(const CudaContext& cuda, const Sort& op, const KernelArgs& args) {
    line_.input = args.operands[0].as<T>();
    line_.sorted = args.results[0].as<T>();
    RETURN_IF_ERROR(
        RadixSortLine(cuda, sorting_, line_.input, line_.sorted, line_.count, op.descending));
    RETURN_IF_ERROR(Launch(cuda, {1, dim3(kWarp)}, float_sort::Survey<T>, line_));
    const int64_t threads = std::min<int64_t>(CeilDiv(line_.count, float_sort::kAtOnce),
                                              int64_t{float_sort::kMaxWarps} * kWarp);
    const Grid grid = GridFor(threads, float_sort::kThreads);
    RETURN_IF_ERROR(Launch(cuda, grid, float_sort::SetAside<T>, line_));
    return Launch(cuda, grid, float_sort::PutBack<T>, line_);
  }

 private:
  float_sort::Line<T> line_ = {};
  Workspace sorting_;
};

}  // namespace gpulane
