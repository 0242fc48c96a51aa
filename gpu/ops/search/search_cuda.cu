// A bisection fetches 32 bytes of memory for each key that it looks at. So for many values, the
// keys are first laid out as a B-tree whose nodes are those 32 bytes, and whose top lies in shared
// memory.
#include "gpu/device/cuda/packets.cuh"
#include "gpu/ops/search/search.h"

namespace gpulane {
namespace {

constexpr int kFanOut = 8;
constexpr int kMaxTop = 4096;
constexpr int kMaxLevels = 14;
constexpr int kThreads = 256;
constexpr int kAtOnce = 4;
// The values of a block, which repay its copy of the top.
constexpr int kTile = 8 * kAtOnce * kThreads;

bool TreePays(int64_t length, int64_t values) {
  return length > kFanOut && values >= std::max<int64_t>(length / 2, 32 * kTile);
}

// Level 0 has all keys, and each further one the last key of each node below. The last is the top.
// They are padded with the largest key.
template <typename Key>
struct Tree {
  Tree(int64_t length, ScratchCursor& scratch) {
    for (int64_t size = length; levels < 2 || nodes[levels - 2] > kMaxTop; size = nodes[levels++]) {
      nodes[levels] = CeilDiv(size, kFanOut);
      keys[levels] = scratch.Take<Key>(nodes[levels] * kFanOut);
    }
    top = std::bit_ceil(static_cast<unsigned>(nodes[levels - 2]));
  }

  int levels = 0;
  // At least the keys of the top level.
  int top;
  int64_t nodes[kMaxLevels];
  Key* keys[kMaxLevels];
};

template <typename T>
using KeyFor = Unsigned<std::max<int>(sizeof(T), 4)>;

template <typename T>
struct FillLevel {
  __device__ void operator()(int64_t index) const {
    const int64_t last = (index + 1) * span - 1;
    keys[index] = last < length ? ToOrderKey(sorted[last], false) : ~KeyFor<T>{0};
  }

  const T* sorted;
  int64_t length;
  // The elements under one key of this level.
  int64_t span;
  KeyFor<T>* keys;
};

// Keeps the first probes of a bisection in separate banks.
__device__ constexpr int Padded(int index) { return index + index / 32; }

template <typename T>
__global__ void __launch_bounds__(kThreads)
    SearchTree(const __grid_constant__ Tree<KeyFor<T>> tree, Searcher<T> search, int64_t count) {
  using Key = KeyFor<T>;
  constexpr int kWidth = 16 / sizeof(Key);
  __shared__ Key top[Padded(kMaxTop)];
  for (int i = threadIdx.x; i < tree.top; i += kThreads)
    top[Padded(i)] = i < tree.nodes[tree.levels - 2] ? tree.keys[tree.levels - 1][i] : ~Key{0};
  __syncthreads();

  const int64_t begin = int64_t{blockIdx.x} * kTile;
  const int64_t end = min(begin + kTile, count);
  for (int64_t first = begin + threadIdx.x; first < end; first += kAtOnce * kThreads) {
    // A value goes after the keys that are less than its bound.
    Key bounds[kAtOnce];
    bool after_all[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const Key key = ToOrderKey(search.values[min(first + i * kThreads, end - 1)], false);
      bounds[i] = key + (search.right ? 1 : 0);
      after_all[i] = bounds[i] < key;
    }
    int in_top[kAtOnce] = {};
    for (int step = tree.top / 2; step > 0; step /= 2) {
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i)
        in_top[i] += top[Padded(in_top[i] + step - 1)] < bounds[i] ? step : 0;
    }
    int64_t places[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) places[i] = in_top[i];
    for (int level = tree.levels - 2; level >= 0; --level) {
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const int64_t node = min(places[i], tree.nodes[level] - 1) * kFanOut;
        int before = 0;
#pragma unroll
        for (int at = 0; at < kFanOut; at += kWidth) {
          const auto packet = LoadPacket<kWidth>(tree.keys[level] + node + at);
#pragma unroll
          for (const Key key : packet.elements) before += key < bounds[i] ? 1 : 0;
        }
        places[i] = node + before;
      }
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (first + i * kThreads < end)
        search.places[first + i * kThreads] = after_all[i] ? search.length : places[i];
    }
  }
}

template <typename T>
absl::Status SearchByTree(const CudaContext& cuda, const Searcher<T>& search, int64_t count,
                          void* memory) {
  ScratchCursor scratch(memory);
  const Tree<KeyFor<T>> tree(search.length, scratch);
  int64_t span = 1;
  for (int level = 0; level < tree.levels; ++level, span *= kFanOut) {
    RETURN_IF_ERROR(
        ForEachIndex(cuda, tree.nodes[level] * kFanOut,
                     FillLevel<T>{search.sorted, search.length, span, tree.keys[level]}));
  }
  return Launch(cuda, {CeilDiv(count, kTile), dim3(kThreads)}, SearchTree<T>, tree, search, count);
}

}  // namespace

absl::StatusOr<Method> Search::Choose(const CudaContext&, Operands operands) const {
  Method method = MethodFor(operands);
  const ArraySpec& sorted = operands[0].spec;
  if (!TreePays(sorted.count(), operands[1].spec.count())) return method;
  ScratchCursor scratch;
  Dispatch<kTypes>(sorted.dtype, [&]<typename T>() { Tree<KeyFor<T>>(sorted.count(), scratch); });
  method.algorithm = "tree";
  method.scratch_bytes = scratch.used();
  return method;
}

absl::Status Search::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const int64_t count = args.part.rows.size();
  return DispatchSearcher(args, [&](const auto& search) {
    return TreePays(search.length, count) ? SearchByTree(cuda, search, count, args.scratch)
                                          : ForEachIndex(cuda, count, search);
  });
}

}  // namespace gpulane
