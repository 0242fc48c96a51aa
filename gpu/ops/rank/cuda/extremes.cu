// Minimum and maximum filters of boxes, an axis at a time: along rows by doubling, and down columns
// by running extremes.
#include "gpu/ops/rank/extremes.h"

#include <algorithm>

#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/rank/cuda/kernels.cuh"
#include "gpu/ops/rank/networks.h"

namespace gpulane {
namespace {

// That of 5 x 5. At 5 x 5 x 5, a pass for each axis is already up to twenty times as quick.
constexpr int64_t kMaxSpanOfOnePass = 8;

constexpr int kRowThreads = 256;
constexpr int kOwnKeys = 16;
constexpr int kKeysOfBlock = kRowThreads * kOwnKeys;
// A longer window is made of windows of about half as many elements.
constexpr int64_t kMaxSpan = kKeysOfBlock / 2;
// Rows that are shorter with their halo would leave most of a warp idle, and go in tiles.
constexpr int64_t kLeastRowWidth = 64;

constexpr int kColumnThreads = 128;
// Up to here, the running extremes of a column stay in shared memory.
constexpr int kMaxSharedColumnBytes = kDefaultSharedBytes / kColumnThreads;

// A launch's rows with their halos, laid end to end.
struct Rows {
  // Each warp has an equal part of the block's first `count` keys. Calls visit(place in the block,
  // group, column, length) for what that has of each row.
  template <typename Visitor>
  __device__ __forceinline__ void ForOwnPieces(int count, Visitor visit) const {
    int place = threadIdx.x / 32 * 32 * kOwnKeys;
    const int end = min(place + 32 * kOwnKeys, count);
    int64_t group = int64_t{blockIdx.x} * step + place;
    int64_t column = width.Split(group);
#pragma unroll 1
    for (group += groups.begin; place < end && group < groups.end; ++group, column = 0) {
      const auto length = static_cast<int>(min(width.value() - column, int64_t{end - place}));
      visit(place, group, axis.part.begin + column, length);
      place += length;
    }
  }

  WindowAxis axis;
  Boundary boundary;
  Range groups;
  Divisor width;
  // From one block's first key to the next's.
  int step;
};

template <typename Bits>
__global__ void __launch_bounds__(kRowThreads)
    RowsKernel(const __grid_constant__ Rows rows, KeyArrays<Bits> arrays) {
  using Key = KeyArrays<Bits>::Key;
  const WindowAxis& axis = rows.axis;
  Key* const shared = SharedMemory<Key>();
  const int lane = threadIdx.x % 32;
  const auto at_most = [](int64_t count, int most) {
    return static_cast<int>(std::clamp<int64_t>(count, 0, most));
  };
  rows.ForOwnPieces(kKeysOfBlock, [&](int place, int64_t group, int64_t column, int length) {
    const Bits* const row = arrays.input + group * axis.length;
    const int64_t first = column + axis.origin;
    const int begin = at_most(-first, length);
    const int end = at_most(axis.length - first, length);
#pragma unroll 4
    for (int i = begin + lane; i < end; i += 32) Fetch(shared + place + i, row + first + i);
#pragma unroll 1
    for (int beyond = lane; beyond < length - (end - begin); beyond += 32) {
      const int i = beyond < begin ? beyond : beyond + (end - begin);
      const int64_t position = axis.Locate(first + i, rows.boundary);
      shared[place + i] = position == kOutside
                              ? arrays.codec.Decode(static_cast<Bits>(arrays.outside))
                              : row[position];
    }
  });
  AwaitTile();

  // What was not loaded, or lies past the block's keys, goes only into those that are no outputs.
  Key* const own = shared + threadIdx.x;
  Key keys[kOwnKeys];
#pragma unroll
  for (int k = 0; k < kOwnKeys; ++k)
    keys[k] = arrays.Encode(static_cast<Bits>(own[k * kRowThreads]));
  const auto share = [&] {
#pragma unroll
    for (int k = 0; k < kOwnKeys; ++k) own[k * kRowThreads] = keys[k];
    __syncthreads();
  };
  const auto taps = static_cast<int>(axis.taps);
  for (int covered = 1; covered < taps; covered *= 2) {
    const int distance = min(covered, taps - covered) * static_cast<int>(axis.spacing);
    share();
#pragma unroll
    for (int k = 0; k < kOwnKeys; ++k)
      keys[k] = networks::Greater(keys[k], own[k * kRowThreads + distance]);
    __syncthreads();
  }
  share();

  rows.ForOwnPieces(rows.step, [&](int place, int64_t group, int64_t column, int length) {
    Bits* const output = arrays.output + group * axis.outputs + column;
    const int end = at_most(axis.part.end - column, length);
#pragma unroll 4
    for (int i = lane; i < end; i += 32)
      output[i] = arrays.codec.Decode(static_cast<Bits>(shared[place + i]));
  });
}

template <typename Bits>
absl::Status RunRows(const CudaContext& cuda, const Window& window, KeyArrays<Bits> arrays) {
  const WindowAxis& axis = window.last();
  const Rows rows{axis, window.boundary, window.axes[0].part,
                  Divisor(axis.part.size() + axis.span()),
                  static_cast<int>(kKeysOfBlock - axis.span())};
  const Grid grid{CeilDiv(rows.groups.size() * rows.width.value() - axis.span(), rows.step),
                  kRowThreads,
                  static_cast<int>((kKeysOfBlock + axis.span()) * sizeof(arrays.outside))};
  return Launch(cuda, grid, RowsKernel<Bits>, rows, arrays);
}

// The input is [groups, rows.length, width]. So is the result, with rows.outputs, but each of its
// groups is cut off after `group_size` elements.
struct Columns {
  int64_t groups;
  WindowAxis rows;
  Boundary boundary;
  Divisor width;
  Divisor segments;
  int64_t group_size;
};

// By van Herk's method. A thread has as many outputs of a column as the window is long. Each of
// their windows is an end of the first window, and then a start of what follows that.
template <typename Bits, bool kShared>
__global__ void __launch_bounds__(kColumnThreads)
    ColumnsKernel(const __grid_constant__ Columns columns, KeyArrays<Bits> arrays) {
  using Key = KeyArrays<Bits>::Key;
  constexpr int kAtOnce = 8;
  const WindowAxis& rows = columns.rows;
  const int64_t width = columns.width.value();
  int64_t group = ThreadIndex();
  const int64_t column = columns.width.Split(group);
  const int64_t first = columns.segments.Split(group) * rows.taps;
  const int64_t left = CeilDiv(columns.group_size - column, width) - first;
  if (group >= columns.groups || left <= 0) return;
  const auto taps = static_cast<int>(rows.taps);
  const auto count = static_cast<int>(min(left, rows.taps));
  const int64_t input = group * rows.length * width + column;
  const int64_t output = group * columns.group_size + first * width + column;

  // Calls visit(i, key) for rows begin, begin + step, ... of the first window and after it.
  const int64_t top = first + rows.origin;
  const bool inside = top >= 0 && top + taps + count - 1 <= rows.length;
  const auto read = [&](int begin, int step, int many, auto visit) {
    if (!inside) {
#pragma unroll 1
      for (int i = begin; many > 0; --many, i += step)
        visit(i, arrays.Load(Combine(input, rows.Locate(top + i, columns.boundary))));
      return;
    }
    const Bits* from = arrays.input + input + (top + begin) * width;
#pragma unroll 1
    for (int i = begin; many > 0; many -= kAtOnce, i += kAtOnce * step) {
      Bits loaded[kAtOnce] = {};
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k, from += step * width) {
        if (k < many) loaded[k] = *from;
      }
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        if (k < many) visit(i + k * step, arrays.Encode(loaded[k]));
      }
    }
  };
  // Otherwise they wait where their outputs will be.
  const auto end_from = [&](int i) -> Bits& {
    return kShared ? SharedMemory<Bits>()[i * kColumnThreads + threadIdx.x]
                   : arrays.output[output + i * width];
  };
  Key running = 0;
  read(taps - 1, -1, taps, [&](int i, Key key) {
    running = networks::Greater(running, key);
    if (i < count) end_from(i) = static_cast<Bits>(running);
  });
  arrays.Store(output, running);
  running = 0;
  int64_t next = output;
  read(taps, 1, count - 1, [&](int row, Key key) {
    running = networks::Greater(running, key);
    arrays.Store(next += width, networks::Greater<Key>(running, end_from(row - taps + 1)));
  });
}

template <typename Bits>
absl::Status RunColumns(const CudaContext& cuda, const Ranking& ranking, int64_t group_size,
                        const void* from, void* to) {
  const Window window = ranking.window(/*max_spacing=*/1);
  const WindowAxis& rows = window.axes[1];
  const Columns columns{window.axes[0].length,
                        rows,
                        window.boundary,
                        Divisor(rows.input_stride),
                        Divisor(CeilDiv(rows.outputs, rows.taps)),
                        group_size};
  Grid grid =
      GridFor(columns.groups * columns.segments.value() * rows.input_stride, kColumnThreads);
  const int64_t bytes = rows.taps * int64_t{sizeof(Bits)};
  const bool shared = bytes <= kMaxSharedColumnBytes;
  if (shared) grid.shared_bytes = static_cast<int>(bytes * kColumnThreads);
  return Launch(cuda, grid, shared ? ColumnsKernel<Bits, true> : ColumnsKernel<Bits, false>,
                columns, KeyArrays<Bits>(ranking, from, to));
}

bool RunsDownColumns(const Ranking& pass) { return pass.window().rank > 2; }

// It would not fit a block along rows, and down columns a thread would take too long over it.
bool IsLong(const Ranking& pass) { return pass.window().axes[1].span() > kMaxSpan; }

// A long window, as short ones and then one down the columns of those, folded so that each column
// has windows that follow one another.
struct Folding {
  explicit Folding(const Ranking& pass) : short_windows(pass), down_columns(pass) {
    const SlidingAxis& whole = pass.sliding[0];
    const AxisLayout layout = LayoutAround(pass.input, whole.axis);
    const int64_t period = kMaxSpan / 2 / pass.window().axes[1].spacing;
    const int64_t folds = whole.taps / period;
    const int64_t rows = CeilDiv(whole.outputs, period);
    short_windows.sliding[0].taps = whole.taps - (folds - 1) * period;
    short_windows.sliding[0].outputs = (rows + folds - 1) * period;
    down_columns.input.shape = {layout.outer, rows + folds - 1, period * layout.inner};
    down_columns.sliding = {{.axis = 1, .taps = folds, .origin = 0, .outputs = rows}};
  }

  Ranking short_windows;
  Ranking down_columns;
};

// The elements of each group of the result.
int64_t GroupSize(const Ranking& pass) { return pass.window().axes[0].output_stride; }

bool SuitsTiles(const Ranking& pass) {
  if (!pass.box() || pass.sliding.size() > 1) return true;
  const WindowAxis rows = pass.window().last();
  return !RunsDownColumns(pass) && rows.outputs + rows.span() < kLeastRowWidth;
}

// Even a small box goes an axis at a time if its tiles would be mostly halo and padding, as they
// are along short axes, and those passes need no tiles. Wide keys cost more in a tile.
std::vector<Ranking> PassesFor(const CudaContext& cuda, const Ranking& ranking) {
  std::vector<Ranking> passes = ExtremePasses(ranking, kMaxSpanOfOnePass);
  if (!ranking.box() || passes.size() == ranking.sliding.size()) return passes;
  const std::optional<Tiling> tiling = DoublingTiling(cuda, ranking);
  const int64_t most_per_output = SizeOf(ranking.input.dtype) == 8 ? 2 : 3;
  const bool wasteful =
      tiling && tiling->count() * tiling->size() > most_per_output * ranking.result().count();
  std::vector<Ranking> by_axes = ranking.AxisByAxis();
  return wasteful && std::ranges::none_of(by_axes, SuitsTiles) ? by_axes : passes;
}

// Whether one launch does it all, so that it can take a Part.
bool TakesParts(const std::vector<Ranking>& passes) {
  return passes.size() == 1 &&
         (SuitsTiles(passes[0]) || (!RunsDownColumns(passes[0]) && !IsLong(passes[0])));
}

struct Buffers {
  Buffers(const std::vector<Ranking>& passes, ScratchCursor& scratch) {
    int64_t most = 0;
    for (const Ranking& pass : passes) {
      if (!SuitsTiles(pass) && IsLong(pass))
        most = std::max(most, Folding(pass).down_columns.input.bytes());
    }
    spare = scratch.Take<char>(passes.size() > 1 ? passes.back().result().bytes() : 0);
    folded = scratch.Take<char>(most);
  }

  void* spare;
  void* folded;
};

}  // namespace

std::optional<Method> OfferExtremes(const CudaContext& cuda, const Ranking& ranking) {
  if (!ranking.takes_greatest()) return std::nullopt;
  const std::vector<Ranking> passes = PassesFor(cuda, ranking);
  if (passes.size() == 1 && SuitsTiles(passes[0])) return OfferDoubling(cuda, passes[0]);
  ScratchCursor scratch;
  const Buffers measured(passes, scratch);
  double work = 0;
  for (const Ranking& pass : passes) {
    // Each line is read with its halo.
    const SlidingAxis& along = pass.sliding[0];
    work += 2 + static_cast<double>(along.taps - 1) / static_cast<double>(along.outputs + 1);
  }
  return Method{.algorithm = "extremes",
                .cost = Cost::Passes(work),
                .scratch_bytes = scratch.used(),
                .whole = !TakesParts(passes)};
}

absl::Status FindExtremes(const CudaContext& cuda, const Ranking& ranking, const KernelArgs& args) {
  const std::vector<Ranking> passes = PassesFor(cuda, ranking);
  ScratchCursor scratch(args.scratch);
  const Buffers buffers(passes, scratch);
  return DispatchKeys(SizeOf(ranking.input.dtype), [&]<typename Bits>() {
    const auto run_short = [&](const Ranking& pass, const void* from, void* to) {
      const Window window =
          TakesParts(passes) ? pass.window().Restricted(args.part) : pass.window();
      if (SuitsTiles(pass)) return DoubleInTiles(cuda, pass, window, from, to);
      if (RunsDownColumns(pass)) return RunColumns<Bits>(cuda, pass, GroupSize(pass), from, to);
      return RunRows<Bits>(cuda, window, {pass, from, to});
    };
    return ForEachPass(
        passes, args, buffers.spare, [&](const Ranking& pass, const void* from, void* to) {
          if (SuitsTiles(pass) || !IsLong(pass)) return run_short(pass, from, to);
          const Folding folding(pass);
          RETURN_IF_ERROR(run_short(folding.short_windows, from, buffers.folded));
          return RunColumns<Bits>(cuda, folding.down_columns, GroupSize(pass), buffers.folded, to);
        });
  });
}

}  // namespace gpulane
