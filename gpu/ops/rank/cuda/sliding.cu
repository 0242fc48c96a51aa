// Large windows, in rounds: gather some tiles' keys, sort each tile, and slide a thread along each
// strip.
#include <algorithm>

#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/rank/cuda/kernels.cuh"
#include "gpu/ops/rank/sliding.h"
#include "gpu/ops/sort/sort.h"
#include "gpu/ops/stages.h"

namespace gpulane {
namespace {

constexpr int64_t kKeysInRound = 1 << 23;

constexpr int kSlidingThreads = 64;
// Past this many words, a window's bits are in global memory, of which they take so much at most.
constexpr int kMaxSharedWords = kDefaultSharedBytes / kSlidingThreads / sizeof(uint32_t);
constexpr int64_t kMaxGlobalWords = 64 << 20;
// Fewer blocks than this take as long as so many.
constexpr double kBusyBlocks = 1024;

// Short strips give more threads, but each begins by inserting a whole window.
int64_t StripLength(int64_t taps) { return std::clamp<int64_t>(taps / 2, 32, 2048); }

// Some tiles from `first` on, one after another.
template <typename Bits>
struct Round {
  Strips strips;
  KeyArrays<Bits> arrays;
  int64_t first;
  int64_t tiles;
  Divisor tile_size;
  Bits* sorted;
  uint32_t* ordinals;
};

template <typename Bits>
__global__ void GatherKernel(const __grid_constant__ Round<Bits> round, Bits* keys) {
  const Tiling& tiling = round.strips.tiling;
  int64_t tile = ThreadIndex();
  int64_t row = round.tile_size.Split(tile);
  if (tile >= round.tiles) return;
  tile += round.first;
  const WindowAxis& last = tiling.window().last();
  const int64_t column = tiling.FirstColumn(tile) + last.origin + tiling.width().Split(row);
  const int64_t offset =
      Combine(tiling.InputRow(tile, row), last.Locate(column, tiling.window().boundary));
  keys[ThreadIndex()] = static_cast<Bits>(round.arrays.Load(offset));
}

struct Invert {
  __device__ void operator()(int64_t index) const {
    int64_t tile = index;
    const int64_t ordinal = tile_size.Split(tile);
    ordinals[index - ordinal + places[index]] = static_cast<uint32_t>(ordinal);
  }

  Divisor tile_size;
  const int64_t* places;
  uint32_t* ordinals;
};

template <typename Bits, bool kShared>
__global__ void __launch_bounds__(kSlidingThreads)
    SlidingKernel(const __grid_constant__ Round<Bits> round, int64_t first_strip,
                  const WindowRun* runs, int run_count, uint32_t* global_bits) {
  const Strips& strips = round.strips;
  const int64_t strip = first_strip + ThreadIndex();
  const int64_t tile = strip / strips.in_tile();
  if (tile >= round.tiles) return;
  const int64_t start = tile * strips.tiling.size();
  uint32_t* const bits =
      kShared ? SharedMemory<uint32_t>() + threadIdx.x : global_bits + ThreadIndex();
  const auto store = [&](int64_t offset, int ordinal) {
    round.arrays.Store(offset, round.sorted[start + ordinal]);
  };
  strips.Slide(round.first + tile, static_cast<int>(strip - tile * strips.in_tile()),
               round.ordinals + start, runs, run_count, bits,
               (kShared ? 1 : gridDim.x) * kSlidingThreads, store);
}

// Those that can run at once if their bits are in global memory.
int64_t MostBlocks(const Strips& strips) {
  return std::max<int64_t>(kMaxGlobalWords / strips.words() / kSlidingThreads, 1);
}

// The unsigned type of that size.
DType KeyType(int size) {
  return std::ranges::find_if(kAllTypes,
                              [&](const TypeInfo& type) {
                                return type.kind == TypeKind::kUnsigned && type.size == size;
                              })
      ->dtype;
}

template <typename Bits>
absl::Status RunRound(Stages<CudaContext>& stages, Round<Bits> round, const WindowRun* runs,
                      int run_count) {
  const CudaContext& cuda = stages.context();
  const Shape shape = {round.tiles, round.tile_size.value()};
  const View keys = stages.NewArray({KeyType(sizeof(Bits)), shape});
  const View sorted = stages.NewArray(keys.spec);
  const View places = stages.NewArray({DType::kInt64, shape});
  const int64_t count = keys.spec.count();
  round.sorted = sorted.as<Bits>();
  round.ordinals = stages.NewTable<uint32_t>(count);
  RETURN_IF_ERROR(stages.Queue(
      [&] { return Launch(cuda, GridFor(count), GatherKernel<Bits>, round, keys.as<Bits>()); }));
  RETURN_IF_ERROR(stages.Do(Sort{.indices = true}, {keys}, {sorted, places}));
  RETURN_IF_ERROR(
      stages.Each(count, Invert{round.tile_size, places.as<int64_t>(), round.ordinals}));

  const int words = round.strips.words();
  const int64_t strips = round.tiles * round.strips.in_tile();
  Grid grid = GridFor(strips, kSlidingThreads);
  if (words <= kMaxSharedWords) {
    grid.shared_bytes = words * kSlidingThreads * static_cast<int>(sizeof(uint32_t));
    return stages.Queue([&] {
      return Launch(cuda, grid, SlidingKernel<Bits, true>, round, 0, runs, run_count, nullptr);
    });
  }
  grid.blocks = std::min(grid.blocks, MostBlocks(round.strips));
  uint32_t* const bits = stages.NewTable<uint32_t>(grid.blocks * kSlidingThreads * words);
  for (int64_t first = 0; stages.running() && first < strips;
       first += grid.blocks * kSlidingThreads) {
    // With so large a window, a launch takes long enough to look for a cancellation after it.
    RETURN_IF_ERROR(Await(cuda));
    RETURN_IF_ERROR(stages.Queue([&] {
      return Launch(cuda, grid, SlidingKernel<Bits, false>, round, first, runs, run_count, bits);
    }));
  }
  return absl::OkStatus();
}

absl::Status RunRounds(Stages<CudaContext>& stages, const Ranking& ranking,
                       const KernelArgs& args) {
  ASSIGN_OR_RETURN(Strips strips, Strips::Of(ranking, StripLength));
  strips.tiling = strips.tiling.For(strips.tiling.window().Restricted(args.part));
  const std::vector<WindowRun> runs = ranking.Runs(strips.tiling, strips.axis);
  WindowRun* const table = stages.NewTable<WindowRun>(std::ssize(runs));
  RETURN_IF_ERROR(stages.Queue([&] { return CopyIn(stages.context(), table, std::span(runs)); }));

  const int64_t most = std::max<int64_t>(kKeysInRound / strips.tiling.size(), 1);
  const auto run = [&](int64_t first, int64_t tiles) {
    return DispatchKeys(SizeOf(ranking.input.dtype), [&]<typename Bits>() {
      const Round<Bits> round{strips,
                              {ranking, args.operands[0].data, args.results[0].data},
                              first,
                              tiles,
                              Divisor(strips.tiling.size())};
      return stages.Briefly(
          [&] { return RunRound(stages, round, table, static_cast<int>(runs.size())); });
    });
  };
  const int64_t tiles = strips.tiling.count();
  if (!stages.running()) {
    // A single tile is sorted in another way than several.
    RETURN_IF_ERROR(run(0, 1));
    return run(0, std::clamp<int64_t>(tiles, 1, most));
  }
  for (int64_t first = 0; first < tiles; first += most) {
    RETURN_IF_ERROR(run(first, std::min(most, tiles - first)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Method> OfferSliding(const CudaContext& cuda, const RankFilter& op,
                                    Operands operands) {
  ASSIGN_OR_RETURN(const Ranking ranking, Ranking::Of(op, operands[0].spec));
  ASSIGN_OR_RETURN(const Strips strips, Strips::Of(ranking, StripLength));
  const auto run = [&](auto& stages, const KernelArgs& args) {
    return RunRounds(stages, ranking, args);
  };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<CudaContext>::Measure(cuda, op, operands, run));
  const double idle = std::max(kBusyBlocks / static_cast<double>(MostBlocks(strips)), 1.0);
  return Method{.algorithm = "sliding",
                .cost = Cost::Arithmetic(idle * strips.MultiplyAdds(ranking)),
                .scratch_bytes = bytes,
                .granule = strips.tiling.granule()};
}

absl::Status SlideWindows(const CudaContext& cuda, const Ranking& ranking, const KernelArgs& args) {
  Stages stages(cuda, args);
  return RunRounds(stages, ranking, args);
}

}  // namespace gpulane
