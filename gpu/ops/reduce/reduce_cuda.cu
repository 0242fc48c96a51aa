#include <bit>
#include <cub/util_ptx.cuh>

#include "gpu/array/divisor.h"
#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/reduce/tree.h"

namespace gpulane {
namespace {

constexpr int kWarp = 32;
constexpr int kThreads = 256;
constexpr int kElementsPerThread = 64;
constexpr int kElementsPerBlock = kThreads * kElementsPerThread;

// Where a level leaves each part's state. The last has no `states`.
template <typename State, typename Finish>
struct Outlet {
  State* states;
  Finish finish;

  __device__ void operator()(State state, int64_t index) const {
    states != nullptr ? void(states[index] = state) : finish(state, index);
  }
};

// Gives the first of each `lanes` neighbouring threads the state of them all.
template <typename Monoid, typename State>
__device__ State FoldLanes(State state, int lanes) {
#pragma unroll 1
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    state = Monoid::Combine(state, cub::ShuffleDown<kWarp>(state, distance, kWarp - 1, ~0U));
  }
  return state;
}

// For contiguous rows: 2^lane_bits threads fold one part, a run of neighbours. They are a block, or
// at most a warp.
template <typename Monoid, typename Load, typename Out>
__global__ void __launch_bounds__(kThreads)
    FoldRuns(AxisLayout layout, unsigned parts, int lane_bits, Load load, Out outlet) {
  const int lanes = 1 << lane_bits;
  const int64_t index = ThreadIndex() >> lane_bits;
  const int64_t row = parts == 1 ? index : blockIdx.x / parts;
  const int64_t first = (index - row * parts) * kElementsPerBlock;
  const int count = row < layout.outer ? min(int64_t{kElementsPerBlock}, layout.length - first) : 0;
  const int lane = threadIdx.x & (lanes - 1);
  auto state = Monoid::Identity();
#pragma unroll 8
  for (int i = lane; i < count; i += lanes) {
    state = Monoid::Combine(state, load(row * layout.length + first + i, first + i, row));
  }
  state = FoldLanes<Monoid>(state, min(lanes, kWarp));
  if (lanes == kThreads) {
    constexpr int kWarps = kThreads / kWarp;
    __shared__ typename Monoid::State of_warps[kWarps];
    if (lane % kWarp == 0) of_warps[lane / kWarp] = state;
    __syncthreads();
    if (lane < kWarp) state = FoldLanes<Monoid>(of_warps[lane % kWarps], kWarps);
  }
  if (lane == 0 && row < layout.outer) outlet(state, index);
}

// For lines that lie side by side: a block folds one part of each of some neighbours. Its threads
// are [rows, lines]: y and x of threadIdx. The grid is [parts, bands of lines].
template <typename Monoid, typename Load, typename Out>
__global__ void __launch_bounds__(kThreads)
    FoldColumns(AxisLayout layout, Divisor inner, unsigned bands, int64_t parts, Load load,
                Out outlet) {
  const int rows = blockDim.y;
  const int64_t part = blockIdx.x / bands;
  const int64_t line = (blockIdx.x - part * bands) * blockDim.x + threadIdx.x;
  int64_t outer = line;
  const int64_t column = inner.Split(outer);
  const int64_t first = part * rows * kElementsPerThread;
  const int count =
      outer < layout.outer ? min(int64_t{rows} * kElementsPerThread, layout.length - first) : 0;
  int64_t offset = (outer * layout.length + first + threadIdx.y) * layout.inner + column;
  auto state = Monoid::Identity();
#pragma unroll 8
  for (int i = threadIdx.y; i < count; i += rows, offset += rows * layout.inner) {
    state = Monoid::Combine(state, load(offset, first + i, line));
  }

  __shared__ typename Monoid::State states[kThreads];
  const int own = threadIdx.y * blockDim.x + threadIdx.x;
#pragma unroll 1
  for (unsigned left = rows; left > 1; left = (left + 1) / 2) {
    const unsigned half = (left + 1) / 2;
    if (threadIdx.y >= half && threadIdx.y < left) states[own] = state;
    __syncthreads();
    if (threadIdx.y + half < left) state = Monoid::Combine(state, states[own + half * blockDim.x]);
  }
  if (threadIdx.y == 0 && outer < layout.outer)
    outlet(state, (outer * parts + part) * layout.inner + column);
}

struct CudaBackend {
  const CudaContext& cuda;

  // Of a block of FoldColumns. A short axis gets few, so that each thread has some loads in flight.
  static int Rows(AxisLayout layout) {
    return std::clamp<int64_t>(layout.length / 8, 1,
                               kThreads / std::clamp<int64_t>(layout.inner, 1, kWarp));
  }

  static int64_t Parts(AxisLayout layout) {
    const int threads = layout.inner == 1 ? kThreads : Rows(layout);
    return std::max<int64_t>(1, CeilDiv(layout.length, threads * kElementsPerThread));
  }

  // A short row gets few threads, so that each has some loads in flight.
  static int LaneBits(int64_t length) {
    const int64_t lanes =
        length >= 16 * kThreads ? kThreads : std::clamp<int64_t>(length / 8, 1, kWarp);
    return std::bit_width(static_cast<unsigned>(lanes)) - 1;
  }

  template <typename Monoid, typename Load, typename State, typename Finish>
  absl::Status Fold(AxisLayout layout, Load load, State* states, Finish finish) const {
    using Out = Outlet<State, Finish>;
    const int64_t parts = Parts(layout);
    const int64_t count = layout.lines() * parts;
    const Out outlet{parts > 1 ? states : nullptr, finish};
    if (layout.inner > 1) {
      const dim3 threads(kThreads / Rows(layout), Rows(layout));
      const int64_t bands = CeilDiv(layout.lines(), threads.x);
      return Launch(cuda, {bands * parts, threads}, FoldColumns<Monoid, Load, Out>, layout,
                    Divisor(layout.inner), bands, parts, load, outlet);
    }
    const int bits = LaneBits(layout.length);
    return Launch(cuda, GridFor(count << bits, kThreads), FoldRuns<Monoid, Load, Out>, layout,
                  parts, bits, load, outlet);
  }

  absl::Status Clear(int32_t* flag) const { return gpulane::Clear(cuda, flag); }
};

}  // namespace

absl::StatusOr<Method> Reduce::Choose(const CudaContext& cuda, Operands operands) const {
  return Method{"tree", ReductionTree(CudaBackend{cuda}, *this, operands[0].spec).scratch_bytes()};
}

absl::Status Reduce::Run(const CudaContext& cuda, const Call& call) const {
  return ReductionTree(CudaBackend{cuda}, *this, call.operands[0].spec, call.scratch).Run(call);
}

}  // namespace gpulane
