#include <bit>
#include <cub/util_ptx.cuh>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/reduce/tree.h"

namespace gpulane {
namespace {

constexpr int kWarp = 32;
constexpr int kThreads = 256;
constexpr int kElementsPerThread = 64;
constexpr int kElementsPerBlock = kThreads * 128;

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

// For any layout: a thread folds one part, which is every `parts`-th element along the axis, so
// that neighbouring threads read neighbouring addresses however small `inner` is.
template <typename Monoid, typename Load, typename Out>
__global__ void FoldStrided(AxisLayout layout, int64_t parts, Load load, Out outlet) {
  const int64_t index = ThreadIndex();
  const int64_t stride = parts * layout.inner;
  const int64_t outer = index / stride;
  if (outer >= layout.outer) return;
  const int64_t within = index - outer * stride;
  int64_t position = within / layout.inner;
  int64_t offset = outer * layout.length * layout.inner + within;
  const int64_t output = (outer - position) * layout.inner + within;
  const int count = CeilDiv(layout.length - position, parts);
  auto state = Monoid::Identity();
#pragma unroll 8
  for (int i = 0; i < count; ++i, position += parts, offset += stride) {
    state = Monoid::Combine(state, load(offset, position, output));
  }
  outlet(state, index);
}

struct CudaBackend {
  const CudaContext& cuda;

  static int64_t Parts(AxisLayout layout) {
    // A small level has too few threads to hide a long loop's latency.
    const bool small = layout.lines() * layout.length <= 1 << 22;
    const int part = layout.inner == 1 ? kElementsPerBlock : small ? 16 : kElementsPerThread;
    return std::max<int64_t>(1, CeilDiv(layout.length, part));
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
    if (layout.inner > 1)
      return Launch(cuda, GridFor(count), FoldStrided<Monoid, Load, Out>, layout, parts, load,
                    outlet);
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
