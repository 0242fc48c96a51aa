// A bisection fetches 32 bytes of memory for each key that it looks at. So for many values, the
// keys are first laid out as a B-tree whose nodes are those 32 bytes, and whose top lies in shared
// memory. A narrow type has so few values that the place of each is found once, for a table.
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

constexpr int64_t kLeastValues = 32 * kLargestTile;

// Whether a table or a tree repays its making. A table holds places in 32 bits, to fit the L1
// cache.
template <typename T>
bool IndexPays(int64_t length, int64_t values) {
  if (values < kLeastValues) return false;
  return sizeof(T) <= 2 ? length <= std::numeric_limits<uint32_t>::max()
                        : length > 8 && values >= length / 2;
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
__global__ void FillTree(const __grid_constant__ Tree<OrderKey<T>> tree, const T* sorted,
                         int64_t length) {
  const int64_t index = ThreadIndex();
  if (index >= tree.size()) return;
  int level = 0;
  // The elements under one key of that level.
  int64_t span = 1;
  for (; level < tree.below_top && index >= tree.starts[level + 1]; ++level) span *= tree.kFanOut;
  const int64_t last = (index - tree.starts[level] + 1) * span - 1;
  tree.keys[index] = last < length ? ToOrderKey(sorted[last], false) : ~OrderKey<T>{0};
}

// Keeps the first probes of a bisection in separate banks.
constexpr int Padded(int index) { return index + index / 32; }

template <typename T>
__global__ void __launch_bounds__(kThreads)
    SearchTree(const __grid_constant__ Tree<OrderKey<T>> tree, Searcher<T> search, int64_t count,
               int tile) {
  using Key = OrderKey<T>;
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
  const Tree<OrderKey<T>> tree(search.length, scratch);
  RETURN_IF_ERROR(
      Launch(cuda, GridFor(tree.size()), FillTree<T>, tree, search.sorted, search.length));
  const int tile = std::clamp(4 * tree.top, kLeastTile, kLargestTile);
  const Grid grid{CeilDiv(count, tile), dim3(kThreads),
                  Padded(tree.top) * static_cast<int>(sizeof(OrderKey<T>))};
  return Launch(cuda, grid, SearchTree<T>, tree, search, count, tile);
}

// A table is indexed by a value's bits.
template <typename T>
struct FillTable {
  __device__ void operator()(int64_t bits) const {
    table[bits] = search.PlaceOf(std::bit_cast<T>(static_cast<OrderKey<T>>(bits)));
  }

  Searcher<T> search;
  uint32_t* table;
};

template <typename Bits>
__global__ void __launch_bounds__(kThreads)
    LookUp(const uint32_t* __restrict__ table, const Bits* __restrict__ values, int64_t count,
           int64_t* places) {
  const int64_t first = int64_t{blockIdx.x} * kLeastTile + threadIdx.x;
  uint32_t found[kLeastTile / kThreads];
#pragma unroll
  for (int i = 0; i < std::ssize(found); ++i)
    found[i] = table[ReadOnce(values + min(first + i * kThreads, count - 1))];
#pragma unroll
  for (int i = 0; i < std::ssize(found); ++i) {
    if (first + i * kThreads < count) places[first + i * kThreads] = found[i];
  }
}

template <typename T>
absl::Status SearchByTable(const CudaContext& cuda, const Searcher<T>& search, int64_t count,
                           void* memory) {
  auto* const table = static_cast<uint32_t*>(memory);
  RETURN_IF_ERROR(ForEachIndex(cuda, kKeyCount<T>, FillTable<T>{search, table}));
  return Launch(cuda, {CeilDiv(count, kLeastTile), dim3(kThreads)}, LookUp<OrderKey<T>>, table,
                reinterpret_cast<const OrderKey<T>*>(search.values), count, search.places);
}

}  // namespace

absl::StatusOr<Method> Search::Choose(const CudaContext&, Operands operands) const {
  Method method = MethodFor(operands);
  const ArraySpec& sorted = operands[0].spec;
  Dispatch<kTypes>(sorted.dtype, [&]<typename T>() {
    if (!IndexPays<T>(sorted.count(), operands[1].spec.count())) return;
    ScratchCursor scratch;
    if constexpr (sizeof(T) <= 2) {
      scratch.Take<uint32_t>(kKeyCount<T>);
    } else {
      Tree<OrderKey<T>>(sorted.count(), scratch);
    }
    method.algorithm = sizeof(T) <= 2 ? "table" : "tree";
    method.scratch_bytes = scratch.used();
  });
  return method;
}

absl::Status Search::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const int64_t count = args.part.rows.size();
  return DispatchSearcher(args, [&]<typename T>(const Searcher<T>& search) {
    if (!IndexPays<T>(search.length, count)) return ForEachIndex(cuda, count, search);
    if constexpr (sizeof(T) <= 2) {
      return SearchByTable(cuda, search, count, args.scratch);
    } else {
      return SearchByTree(cuda, search, count, args.scratch);
    }
  });
}

}  // namespace gpulane
