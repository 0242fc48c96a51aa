#include <cub/block/block_reduce.cuh>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/reduce/tree.h"

namespace gpulane {
namespace {

constexpr int kThreads = 256;
constexpr int kElementsPerThread = 64;
constexpr int kElementsPerBlock = kThreads * kElementsPerThread;

template <typename Monoid>
struct Combine {
  using State = typename Monoid::State;
  __device__ State operator()(State a, State b) const { return Monoid::Combine(a, b); }
};

// For contiguous rows: a block folds one part, a run of neighbours.
template <typename Monoid, typename Load>
__global__ void __launch_bounds__(kThreads)
    FoldRuns(int64_t length, unsigned parts, Load load, typename Monoid::State* states) {
  const int64_t row = blockIdx.x / parts;
  const int64_t first = int64_t{blockIdx.x % parts} * kElementsPerBlock;
  const int count = min(int64_t{kElementsPerBlock}, length - first);
  auto state = Monoid::Identity();
#pragma unroll 8
  for (int i = threadIdx.x; i < count; i += kThreads) {
    state = Monoid::Combine(state, load(row * length + first + i, first + i, row));
  }
  using BlockReduce = cub::BlockReduce<typename Monoid::State, kThreads>;
  __shared__ typename BlockReduce::TempStorage storage;
  state = BlockReduce(storage).Reduce(state, Combine<Monoid>());
  if (threadIdx.x == 0) states[blockIdx.x] = state;
}

// For any layout: a thread folds one part, which is every `parts`-th element along the axis, so
// that neighbouring threads read neighbouring addresses however small `inner` is.
template <typename Monoid, typename Load>
__global__ void FoldStrided(AxisLayout layout, int64_t parts, Load load,
                            typename Monoid::State* states) {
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
#pragma unroll 4
  for (int i = 0; i < count; ++i, position += parts, offset += stride) {
    state = Monoid::Combine(state, load(offset, position, output));
  }
  states[index] = state;
}

template <typename State, typename Function>
__global__ void FinishEach(int64_t count, const State* states, Function finish) {
  const int64_t index = ThreadIndex();
  if (index < count) finish(states[index], index);
}

struct CudaBackend {
  const CudaContext& cuda;

  // Many short rows would leave most of each block idle.
  static bool ByRuns(AxisLayout layout) {
    return layout.inner == 1 && (layout.length >= 8 * kThreads || layout.outer <= 1024);
  }

  static int64_t Parts(AxisLayout layout) {
    const int part = ByRuns(layout) ? kElementsPerBlock : kElementsPerThread;
    return std::max<int64_t>(1, CeilDiv(layout.length, part));
  }

  template <typename Monoid, typename Load, typename State>
  absl::Status Fold(AxisLayout layout, Load load, State* states) const {
    const int64_t parts = Parts(layout);
    const int64_t count = layout.outer * parts * layout.inner;
    if (ByRuns(layout)) {
      return Launch(cuda, {count, dim3(kThreads)}, FoldRuns<Monoid, Load>, layout.length, parts,
                    load, states);
    }
    return Launch(cuda, GridFor(count), FoldStrided<Monoid, Load>, layout, parts, load, states);
  }

  template <typename State, typename Function>
  absl::Status Finish(int64_t count, const State* states, Function finish) const {
    return Launch(cuda, GridFor(count), FinishEach<State, Function>, count, states, finish);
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
