// A block scans one tile of a row, and learns the total before it from the blocks before it.
//
// CUB's device scan does that by adding up whichever totals happen to be ready, so its floats
// differ from run to run. Here totals form a fixed tree. Level 0 has each tile's total, and each
// level above has that of 32 entries below, published by the last tile under them. Written in base
// 32, a tile's number says how many entries of each level lie before it. Like CUB's, this relies on
// blocks starting in order.
#include "gpu/ops/scan/look_back.cuh"

#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/scan/scanner.h"

namespace gpulane {
namespace {

constexpr int kThreads = 256;
// The most of a tile that a thread takes. A tile waits for its predecessors in shared memory, where
// twice as many bytes fit as in registers: on an H100, 2^26 floats take 0.22 ms and not 0.31.
constexpr int kBytesPerThread = 124;
constexpr int kWarps = kThreads / 32;
// A warp for each level, and one to publish.
constexpr int kMaxLevels = kWarps - 1;

// A state of up to 16 bytes, as 32-bit pieces that each share an atomic word with a "ready" bit. So
// one trip to memory fetches both, with no fence.
struct alignas(32) Entry {
  uint64_t words[4];
};

template <typename State>
__device__ void Publish(Entry& entry, State state) {
  constexpr int kPieces = CeilDiv(sizeof(State), 4);
  uint32_t pieces[kPieces] = {};
  memcpy(pieces, &state, sizeof state);
  volatile uint64_t* words = entry.words;
#pragma unroll
  for (int i = 0; i < kPieces; ++i) words[i] = uint64_t{1} << 32 | pieces[i];
}

template <typename State>
__device__ State Await(const Entry& entry) {
  constexpr int kPieces = CeilDiv(sizeof(State), 4);
  const volatile uint64_t* words = entry.words;
  uint32_t pieces[kPieces];
  for (uint32_t ready = 0; ready == 0;) {
    ready = 1;
#pragma unroll
    for (int i = 0; i < kPieces; ++i) {
      const uint64_t word = words[i];
      pieces[i] = word;
      ready &= word >> 32;
    }
  }
  State state;
  memcpy(&state, pieces, sizeof state);
  return state;
}

// The tiles of each row, which are about equally long, and their tree.
struct Tree {
  Tree(AxisLayout layout, int cell_bytes, void* memory = nullptr)
      : entries(static_cast<Entry*>(memory)) {
    const int64_t fewest =
        CeilDiv(layout.length, kThreads * (kBytesPerThread / std::max(cell_bytes, 4)));
    // An odd number, so that neighbouring threads read separate banks.
    items = CeilDiv(layout.length, fewest * kThreads) | 1;
    tiles = CeilDiv(layout.length, items * kThreads);
    for (int64_t width = tiles; width > 1; width = CeilDiv(width, 32)) {
      starts[levels++] = size;
      size += width;
    }
  }

  __device__ Entry& At(int64_t row, int level, unsigned index) const {
    return entries[row * size + starts[level] + index];
  }

  Entry* entries;
  int items;
  int64_t tiles;
  int levels = 0;
  int64_t size = 0;
  int64_t starts[kMaxLevels + 1] = {};
};

template <typename Monoid>
struct Combine {
  using State = Monoid::State;
  Monoid monoid;
  __device__ State operator()(State a, State b) const { return monoid.Combine(a, b); }
};

// The total of the tiles before `tile`. All threads call it, with the tile's own `total`.
template <typename Monoid, typename State>
__device__ State LookBack(Monoid monoid, const Tree& tree, int64_t row, unsigned tile,
                          State total) {
  using WarpReduce = cub::WarpReduce<State>;
  __shared__ typename WarpReduce::TempStorage storage[kWarps];
  __shared__ State before[kMaxLevels];
  const int warp = threadIdx.x / 32;
  const unsigned lane = threadIdx.x % 32;
  // In lane 0, the total of the entries before `index` among its 32.
  const auto siblings = [&](int level, unsigned index) {
    State state = monoid.Identity();
    if (lane < index % 32) state = Await<State>(tree.At(row, level, index / 32 * 32 + lane));
    __syncwarp();
    return WarpReduce(storage[warp]).Reduce(state, Combine<Monoid>{monoid});
  };

  if (warp == kWarps - 1) {
    // Publishing never waits on a level above, which would chain all tiles together.
    unsigned index = tile;
    for (int level = 0; level < tree.levels; ++level, index /= 32) {
      if (lane == 0) Publish(tree.At(row, level, index), total);
      if (index % 32 != 31) break;
      total = monoid.Combine(siblings(level, index), total);
    }
  } else if (warp < tree.levels) {
    const State state = siblings(warp, tile >> 5 * warp);
    if (lane == 0) before[warp] = state;
  }
  __syncthreads();

  State state = monoid.Identity();
  for (int level = tree.levels - 1; level >= 0; --level)
    state = monoid.Combine(state, before[level]);
  return state;
}

template <typename Scanner>
__global__ void __launch_bounds__(kThreads)
    ScanTiles(Scanner scanner, int64_t length, const __grid_constant__ Tree tree) {
  using State = Scanner::State;
  using BlockScan = cub::BlockScan<State, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename BlockScan::TempStorage storage;
  union Cell {
    Scanner::Input in;
    Scanner::Output out;
  };
  Cell* cells = SharedMemory<Cell>();

  const auto tiles = static_cast<unsigned>(tree.tiles);
  const int64_t row = blockIdx.x / tiles;
  const unsigned tile = blockIdx.x % tiles;
  const int64_t position = int64_t{tile} * tree.items * kThreads;
  const int64_t first = row * length + position;
  const int count = min(int64_t{tree.items * kThreads}, length - position);
#pragma unroll 8
  for (int i = threadIdx.x; i < count; i += kThreads)
    Fetch(&cells[i].in, scanner.input + first + i);
  AwaitTile();

  const auto monoid = scanner.monoid;
  const int begin = threadIdx.x * tree.items;
  const int end = min(begin + tree.items, count);
  State state = monoid.Identity();
#pragma unroll 8
  for (int i = begin; i < end; ++i) state = monoid.Combine(state, scanner.Lift(cells[i].in));
  State total;
  BlockScan(storage).ExclusiveScan(state, state, monoid.Identity(),
                                   Combine<typename Scanner::Monoid>{monoid}, total);
  state = monoid.Combine(LookBack(monoid, tree, row, tile, total), state);
#pragma unroll 8
  for (int i = begin; i < end; ++i) cells[i].out = scanner.Advance(state, cells[i].in);
  __syncthreads();

#pragma unroll 8
  for (int i = threadIdx.x; i < count; i += kThreads) scanner.output[first + i] = cells[i].out;
}

}  // namespace

int64_t BytesForLookBack(AxisLayout layout, DType input) {
  // The widest cells make the most tiles.
  return layout.outer * Tree(layout, SizeOf(DoubleFor(input))).size * int64_t{sizeof(Entry)};
}

absl::Status ScanByLookBack(const CudaContext& cuda, const Scan& op, const KernelArgs& args) {
  const View& input = args.operands[0];
  const AxisLayout layout = LayoutAround(input.spec, op.axis);
  const int cell_bytes = SizeOf(args.results[0].spec.dtype);
  const Tree tree(layout, cell_bytes, args.scratch);
  if (tree.size > 0) RETURN_IF_ERROR(Clear(cuda, tree.entries, layout.outer * tree.size));
  const Grid grid{layout.outer * tree.tiles, dim3(kThreads), tree.items * kThreads * cell_bytes};
  return DispatchScanner(op, input.spec.dtype, input.data, args.results[0].data,
                         [&]<typename Scanner>(const Scanner& scanner) {
                           if constexpr (2 * sizeof(typename Scanner::State) <= sizeof(Entry)) {
                             return Launch(cuda, grid, ScanTiles<Scanner>, scanner, layout.length,
                                           tree);
                           } else {
                             return absl::InternalError("the scan's state does not fit an entry");
                           }
                         });
}

}  // namespace gpulane
