// One thread's share of a line: where its elements lie, and how the line's threads reduce them.
#pragma once

#include <cmath>

#include "gpu/array/divisor.h"
#include "gpu/device/cuda/afresh.cuh"
#include "gpu/device/cuda/launch.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/lines/line_program.h"
#include "gpu/ops/transform/interpreter.h"

namespace gpulane {

// What a launch needs beside its Program.
struct Lines {
  struct Reduction {
    Reduce::Kind kind;
    // Of a mean or a variance.
    double divisor;
  };

  Lines(const LineProgram& program, double* totals_of_parts)
      : tiling(program.tiling),
        columns(tiling.columns),
        lanes(tiling.lanes),
        bands(static_cast<int>(tiling.bands)),
        parts(static_cast<int>(tiling.parts)),
        gatherers(static_cast<int>(std::sqrt(tiling.lanes))),
        of_parts(totals_of_parts) {
    for (Reduction* next = reductions; const Reduce& op : program.reductions)
      *next++ = {op.kind,
                 static_cast<double>(std::max<int64_t>(tiling.layout.length - op.ddof, 0))};
  }

  LineTiling tiling;
  ShortDivisor columns;
  ShortDivisor lanes;
  ShortDivisor bands;
  ShortDivisor parts;
  // So many lanes gather the totals of all, which is about their square root.
  int gatherers;
  Reduction reductions[LineProgram::kMaxReductions] = {};
  // [outer, parts, inner], if there are several parts.
  double* of_parts;
};

// It has up to kCount elements. Those that it lacks are copies of its last ones.
template <int kCount>
class LineShare {
 public:
  // Each thread has so many doubles at the front of the shared memory.
  static constexpr int kCells = 2;

  __device__ explicit LineShare(const Lines& lines) : lines_(lines) {
    const LineTiling& tiling = lines.tiling;
    const AxisLayout& layout = tiling.layout;
    int slab = threadIdx.x;
    const int column = lines.columns.Split(slab);
    lane_ = lines.lanes.Split(slab);
    int block = blockIdx.x;
    const int64_t inner = int64_t{lines.bands.Split(block)} * tiling.columns + column;
    const int part = lines.parts.Split(block);
    const int64_t outer = int64_t{block} * tiling.slabs + slab;
    const int64_t position = int64_t{part} * tiling.lanes * kCount + lane_ * tiling.run;
    in_tile_ = slab < tiling.slabs;
    const bool inside =
        in_tile_ && outer < layout.outer && inner < layout.inner && position < layout.length;
    const auto left = static_cast<int>(min(layout.length - position, int64_t{1} << 30));
    const int runs =
        lines.lanes.Quotient(tiling.run == 1 ? left - 1 : (left - 1) / LineTiling::kPacket) + 1;
    count_ = inside ? min(min(runs, kCount) * tiling.run, kCount) : 0;
    first_ = inside ? (outer * layout.length + position) * layout.inner + inner : 0;
    total_ = (outer * tiling.parts + part) * layout.inner + inner;
  }

  __device__ const LineTiling& tiling() const { return lines_.tiling; }
  __device__ int count() const { return Afresh(count_); }
  // Where its first element lies, and its line's or its part's total.
  __device__ int64_t first() const { return first_; }
  __device__ int64_t total() const { return total_; }
  __device__ bool leads() const { return lane_ == 0 && count_ > 0; }

  // Every thread of the block calls it, and gets its line's total. element(i) gives a float.
  template <typename Element>
  __device__ double Total(int number, Element element) const {
    const Lines::Reduction reduction = lines_.reductions[number];
    const bool extreme = reduction.kind == Kind::kMin || reduction.kind == Kind::kMax;
    const double total =
        extreme ? Extreme(reduction.kind == Kind::kMax, element) : Moment(reduction, element);
    if (lines_.of_parts != nullptr && leads()) lines_.of_parts[total_] = total;
    return total;
  }

 private:
  using Kind = Reduce::Kind;

  template <typename Element>
  __device__ double Extreme(bool largest, Element element) const {
    using T = decltype(element(0));
    const T sign = largest ? 1 : -1;
    T most = sign * element(0);
    bool nan = false;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      most = fmax(most, sign * element(i));
      nan |= IsNan(element(i));
    }
    const double extreme = sign * Largest(count_ == 0 ? -HUGE_VAL : nan ? NAN : most);
    if (__syncthreads_or(extreme == 0) == 0) return extreme;
    // Of 0.0 and -0.0, the first wins.
    const int run = Afresh(tiling().run);
    int first = 2 * kCount * tiling().lanes;
#pragma unroll
    for (int i = kCount - 1; i >= 0; --i) {
      const int position = (i & -run) * tiling().lanes + lane_ * run + (i & (run - 1));
      if (i < count_ && element(i) == 0) first = 2 * position + (signbit(element(i)) ? 1 : 0);
    }
    const bool negative = static_cast<int>(Largest(-first)) % 2 != 0;
    return extreme != 0 ? extreme : negative ? -0.0 : 0.0;
  }

  template <typename Element>
  __device__ double Moment(Lines::Reduction reduction, Element element) const {
    const double sum = SumOf(element);
    if (reduction.kind == Kind::kSum) return sum;
    if (reduction.kind == Kind::kMean) return sum / reduction.divisor;
    const double mean = sum / static_cast<double>(tiling().layout.length);
    const double variance =
        SumOf([&](int i) { return (element(i) - mean) * (element(i) - mean); }) / reduction.divisor;
    return reduction.kind == Kind::kStd ? sqrt(variance) : variance;
  }

  template <typename Term>
  __device__ double SumOf(Term term) const {
    double sum = 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (i < count_) sum += term(i);
    }
    return FoldLanes(sum, [](double a, double b) { return a + b; });
  }

  __device__ double Largest(double own) const {
    return FoldLanes(own, [](double a, double b) { return a >= b || IsNan(a) ? a : b; });
  }

  template <typename Combine>
  __device__ double FoldLanes(double state, Combine combine) const {
    const int lanes = tiling().lanes;
    const int columns = tiling().columns;
    if (lanes == 1) return state;
    double* const own = SharedMemory<double>() + threadIdx.x;
    // The first of the line's lanes have these, `apart` cells from each other.
    int gathered = lines_.gatherers;
    int apart = columns;
    if (columns == 1 && lanes % kWarp == 0) {
#pragma unroll
      for (int distance = kWarp / 2; distance > 0; distance /= 2)
        state = combine(state, __shfl_xor_sync(~0U, state, distance));
      if (lanes == kWarp) return state;
      gathered = lanes / kWarp;
      apart = kWarp;
      __syncthreads();
    } else {
      *own = state;
      __syncthreads();
#pragma unroll 4
      for (int next = gathered; in_tile_ && lane_ < gathered && lane_ + next < lanes;
           next += gathered)
        state = combine(state, own[next * columns]);
    }
    own[blockDim.x] = state;
    __syncthreads();
    if (!in_tile_) return state;
    const double* const of_line = own + blockDim.x - lane_ * columns;
    state = of_line[0];
#pragma unroll 4
    for (int next = 1; next < gathered; ++next) state = combine(state, of_line[next * apart]);
    return state;
  }

  const Lines& lines_;
  int64_t first_;
  int64_t total_;
  int lane_;
  int count_;
  // Otherwise it only fills the last warp.
  bool in_tile_;
};

}  // namespace gpulane
