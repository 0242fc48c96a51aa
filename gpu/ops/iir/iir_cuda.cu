// A thread has a chunk. Its warp moves 32 samples of each through shared memory, so that
// neighbouring threads touch neighbouring addresses.
#include "gpu/array/rounded_product.h"
#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/iir/runner.h"

namespace gpulane {
namespace {

constexpr int kWarps = 2;
constexpr int kWarpSize = 32;

// From so many signals side by side, a warp's chunks are those neighbours already.
constexpr int64_t kLeastSideBySide = 8;

template <typename T>
struct WarpTile {
  iir::Chunks<T>::Chunk chunks[kWarpSize];
  T samples[kWarpSize][kWarpSize + 1];
};

template <bool kSections, int kCapacity, typename T>
__global__ void __launch_bounds__(kWarps* kWarpSize)
    ChunksKernel(const __grid_constant__ Recursion filter,
                 const __grid_constant__ iir::Chunks<T> chunks) {
  __shared__ WarpTile<T> tiles[kWarps];
  WarpTile<T>& tile = tiles[threadIdx.x / kWarpSize];
  const int lane = threadIdx.x % kWarpSize;
  const int64_t stride = chunks.inner.value();
  const bool live = ThreadIndex() < chunks.states.size();
  const auto own = live ? chunks.At(ThreadIndex()) : typename iir::Chunks<T>::Chunk{};
  tile.chunks[lane] = own;
  __syncwarp();

  const auto each = [&](auto body) {
    Recursion::Repeat<kCapacity, kCapacity <= 32>(filter.order, body);
  };
  double state[kCapacity] = {};
  if (live && chunks.output != nullptr)
    each([&](int i) { state[i] = chunks.states.At(i, ThreadIndex()); });

  // Calls visit(place in the tile, offset in the arrays, whether it exists) for this thread's
  // turns.
  const auto for_turns = [&](int done, auto visit) {
#pragma unroll
    for (int turn = 0; turn < kWarpSize; ++turn) {
      const int chunk = stride >= kLeastSideBySide ? lane : turn;
      const int sample = stride >= kLeastSideBySide ? turn : lane;
      const auto [offset, samples] = tile.chunks[chunk];
      visit(turn, tile.samples[chunk][sample], offset + (done + sample) * stride,
            done + sample < samples);
    }
  };
  const auto multiply = [](double coefficient, double x) {
    return std::is_same_v<T, double> ? RoundedProduct(coefficient, x) : coefficient * x;
  };
  for (int done = 0; __any_sync(~0U, done < own.samples); done += kWarpSize) {
    T loaded[kWarpSize];
    for_turns(done, [&](int turn, T&, int64_t offset, bool exists) {
      loaded[turn] = exists ? chunks.input[offset] : 0;
    });
    for_turns(done, [&](int turn, T& place, int64_t, bool) { place = loaded[turn]; });
    __syncwarp();
    const int count = min(own.samples - done, kWarpSize);
    constexpr int kAtOnce = kCapacity <= 8 ? 4 : 1;
#pragma unroll kAtOnce
    for (int i = 0; i < count; ++i) {
      T& sample = tile.samples[lane][i];
      sample = static_cast<T>(filter.Step<kSections, kCapacity, double>(sample, state, multiply));
    }
    __syncwarp();
    if (chunks.output == nullptr) continue;
    for_turns(done, [&](int, T& place, int64_t offset, bool exists) {
      if (exists) chunks.output[offset] = place;
    });
  }
  if (live) each([&](int i) { chunks.states.At(i, ThreadIndex()) = state[i]; });
}

struct OnCuda {
  using Context = CudaContext;

  static constexpr int64_t kEnoughSignals = 1 << 15;

  template <typename T>
  static absl::Status Run(Stages<CudaContext>& stages, const Recursion& filter,
                          const iir::Chunks<T>& chunks) {
    const auto kernel = filter.DispatchForm(
        [&]<bool kSections, int kCapacity>() { return ChunksKernel<kSections, kCapacity, T>; });
    return Launch(stages.context(), GridFor(chunks.states.size(), kWarps * kWarpSize), kernel,
                  filter, chunks);
  }
};

}  // namespace

absl::StatusOr<Method> Iir::Choose(const CudaContext& cuda, Operands operands) const {
  return iir::Runner<OnCuda>::MethodFor(cuda, *this, operands);
}

absl::Status Iir::Run(const CudaContext& cuda, const KernelArgs& args) const {
  Stages stages(cuda, args);
  return iir::Runner<OnCuda>(*this, args.operands[0].spec).Run(stages, args);
}

}  // namespace gpulane
