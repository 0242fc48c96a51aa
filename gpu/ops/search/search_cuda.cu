// A bisection fetches 32 bytes of memory for each key that it looks at. So for many values, the
// keys are first laid out as a B-tree whose nodes are those 32 bytes, and whose top lies in shared
// memory.
#include "gpu/device/cuda/packets.cuh"
#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/search/search.h"

namespace gpulane {
namespace {

constexpr int kNodeBytes = 32;
constexpr int kMaxTop = 4096;
constexpr int kMaxLevels = 20;
constexpr int kThreads = 256;
constexpr int kAtOnce = 4;
// The fewest and the most values of a block, which repay its copy of the top.
constexpr int kLeastTile = 2 * kAtOnce * kThreads;
constexpr int kLargestTile = 8 * kAtOnce * kThreads;

bool TreePays(int64_t length, int64_t values) {
  return length > 8 && values >= std::max<int64_t>(length / 2, 32 * kLargestTile);
}

// Level 0 has all keys, and each further one the last key of each node below. The last is the top.
// They lie one after another, each padded with the largest key.
template <typename Key>
struct Tree {
  static constexpr int kFanOut = kNodeBytes / sizeof(Key);

  Tree(int64_t length, ScratchCursor& scratch) {
    // With one key of padding, no search can run past the end of a level.
    int64_t width = length + 1;
    for (; width > kMaxTop; ++below_top) {
      width = CeilDiv(width, kFanOut);
      starts[below_top + 1] = starts[below_top] + width * kFanOut;
    }
    top = std::bit_ceil(static_cast<unsigned>(width));
    keys = scratch.Take<Key>(size());
  }

  GPULANE_HOST_DEVICE int64_t size() const { return starts[below_top] + top; }

  int below_top = 0;
  int top;
  int64_t starts[kMaxLevels + 1] = {};
  Key* keys;
};

template <typename T>
using KeyFor = Unsigned<std::max<int>(sizeof(T), 4)>;

template <typename T>
__global__ void FillTree(const __grid_constant__ Tree<KeyFor<T>> tree, const T* sorted,
                         int64_t length) {
  const int64_t index = ThreadIndex();
  if (index >= tree.size()) return;
  int level = 0;
  // The elements under one key of that level.
  int64_t span = 1;
  for (; level < tree.below_top && index >= tree.starts[level + 1]; ++level) span *= tree.kFanOut;
  const int64_t last = (index - tree.starts[level] + 1) * span - 1;
  tree.keys[index] = last < length ? ToOrderKey(sorted[last], false) : ~KeyFor<T>{0};
}

// Keeps the first probes of a bisection in separate banks.
constexpr int Padded(int index) { return index + index / 32; }

template <typename T>
__global__ void __launch_bounds__(kThreads)
    SearchTree(const __grid_constant__ Tree<KeyFor<T>> tree, Searcher<T> search, int64_t count,
               int tile) {
  using Key = KeyFor<T>;
  constexpr int kWidth = 16 / sizeof(Key);
  constexpr int kFanOut = Tree<Key>::kFanOut;
  Key* const top = SharedMemory<Key>();
  for (int i = threadIdx.x; i < tree.top; i += kThreads)
    top[Padded(i)] = tree.keys[tree.starts[tree.below_top] + i];
  __syncthreads();

  const int64_t begin = int64_t{blockIdx.x} * tile;
  const int64_t end = min(begin + tile, count);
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
    for (int level = tree.below_top - 1; level >= 0; --level) {
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const int64_t node = places[i] * kFanOut;
        int before = 0;
#pragma unroll
        for (int at = 0; at < kFanOut; at += kWidth) {
          const auto packet = LoadPacket<kWidth>(tree.keys + tree.starts[level] + node + at);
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
  RETURN_IF_ERROR(
      Launch(cuda, GridFor(tree.size()), FillTree<T>, tree, search.sorted, search.length));
  const int tile = std::clamp(4 * tree.top, kLeastTile, kLargestTile);
  const Grid grid{CeilDiv(count, tile), dim3(kThreads),
                  Padded(tree.top) * static_cast<int>(sizeof(KeyFor<T>))};
  return Launch(cuda, grid, SearchTree<T>, tree, search, count, tile);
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
