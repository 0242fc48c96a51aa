// Minimum and maximum filters of boxes, an axis at a time: along rows by doubling, and down columns
// by running extremes.
#include "gpu/ops/rank/extremes.h"

#include <algorithm>

#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/rank/cuda/kernels.cuh"
#include "gpu/ops/rank/networks.h"

namespace gpulane {
namespace {

constexpr int kRowThreads = 512;
constexpr int kOwnKeys = 8;
constexpr int kKeysOfBlock = kRowThreads * kOwnKeys;
// A longer window along rows is made of windows of about half as many elements.
constexpr int64_t kMaxRowSpan = kKeysOfBlock / 2;

constexpr int kColumnThreads = 128;
// Up to here, the running extremes of a column stay in shared memory.
constexpr int kMaxSharedColumnBytes = kDefaultSharedBytes / kColumnThreads;

// A launch's rows with their halos, laid end to end.
struct Rows {
  // Calls visit(k, group, column) for this thread's keys.
  template <typename Visitor>
  __device__ __forceinline__ void ForOwnKeys(Visitor visit) const {
    int64_t group = int64_t{blockIdx.x} * step + threadIdx.x;
    int64_t column = width.Split(group);
    group += groups.begin;
#pragma unroll
    for (int k = 0; k < kOwnKeys; ++k) {
      if (group < groups.end) visit(k, group, axis.part.begin + column);
      group += groups_a_key;
      column += columns_a_key;
      if (column >= width.value()) column -= width.value(), ++group;
    }
  }

  WindowAxis axis;
  Boundary boundary;
  Range groups;
  Divisor width;
  // From one block's first key to the next's, and from one of a thread's keys to the next.
  int step;
  int groups_a_key;
  int columns_a_key;
};

template <typename Bits>
__global__ void __launch_bounds__(kRowThreads)
    RowsKernel(const __grid_constant__ Rows rows, KeyArrays<Bits> arrays) {
  using Key = KeyArrays<Bits>::Key;
  const WindowAxis& axis = rows.axis;
  // Most blocks of long rows lie within one, and need no boundary.
  int64_t only_group = int64_t{blockIdx.x} * rows.step;
  const int64_t begin = axis.part.begin + rows.width.Split(only_group);
  only_group += rows.groups.begin;
  const bool plain = begin + rows.step <= axis.part.end && begin + axis.origin >= 0 &&
                     begin + axis.origin + kKeysOfBlock <= axis.length;

  Bits loaded[kOwnKeys];
  if (plain) {
    const Bits* const from =
        arrays.input + only_group * axis.length + begin + axis.origin + threadIdx.x;
#pragma unroll
    for (int k = 0; k < kOwnKeys; ++k) loaded[k] = from[k * kRowThreads];
  } else {
#pragma unroll
    for (int k = 0; k < kOwnKeys; ++k)
      loaded[k] = arrays.codec.Decode(static_cast<Bits>(arrays.outside));
    rows.ForOwnKeys([&](int k, int64_t group, int64_t column) {
      const int64_t position = axis.Locate(column + axis.origin, rows.boundary);
      if (position != kOutside) loaded[k] = arrays.input[group * axis.length + position];
    });
  }
  Key keys[kOwnKeys];
#pragma unroll
  for (int k = 0; k < kOwnKeys; ++k) keys[k] = arrays.Encode(loaded[k]);

  // What is read past the block's keys goes only into those past its outputs.
  Key* const own = SharedMemory<Key>() + threadIdx.x;
  const auto taps = static_cast<int>(axis.taps);
  for (int covered = 1; covered < taps; covered *= 2) {
    const int distance = min(covered, taps - covered) * static_cast<int>(axis.spacing);
#pragma unroll
    for (int k = 0; k < kOwnKeys; ++k) own[k * kRowThreads] = keys[k];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kOwnKeys; ++k)
      keys[k] = networks::Greater(keys[k], own[k * kRowThreads + distance]);
    __syncthreads();
  }

  const auto store = [&](int k, int64_t offset) {
    if (static_cast<int>(threadIdx.x) + k * kRowThreads < rows.step) arrays.Store(offset, keys[k]);
  };
  if (plain) {
#pragma unroll
    for (int k = 0; k < kOwnKeys; ++k)
      store(k, only_group * axis.outputs + begin + threadIdx.x + k * kRowThreads);
    return;
  }
  rows.ForOwnKeys([&](int k, int64_t group, int64_t column) {
    if (column < axis.part.end) store(k, group * axis.outputs + column);
  });
}

template <typename Bits>
absl::Status RunRows(const CudaContext& cuda, const Window& window, KeyArrays<Bits> arrays) {
  if (window.outputs() == 0) return absl::OkStatus();
  const WindowAxis& axis = window.last();
  const int64_t width = axis.part.size() + axis.span();
  const Rows rows{axis,
                  window.boundary,
                  window.axes[0].part,
                  Divisor(width),
                  static_cast<int>(kKeysOfBlock - axis.span()),
                  static_cast<int>(kRowThreads / width),
                  static_cast<int>(kRowThreads % width)};
  const Grid grid{CeilDiv(rows.groups.size() * width - axis.span(), rows.step), kRowThreads,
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

bool IsLongAlongRows(const Ranking& pass) { return pass.window().last().span() > kMaxRowSpan; }

// A long window along rows, as short ones and then one down the columns of those, folded so that
// each column has windows that follow one another.
struct Folding {
  explicit Folding(const Ranking& pass) : along_rows(pass), down_columns(pass) {
    const SlidingAxis& whole = pass.sliding[0];
    const AxisLayout layout = LayoutAround(pass.input, whole.axis);
    const int64_t period = kMaxRowSpan / 2 / layout.inner;
    const int64_t folds = whole.taps / period;
    const int64_t rows = CeilDiv(whole.outputs, period);
    along_rows.sliding[0].taps = whole.taps - (folds - 1) * period;
    along_rows.sliding[0].outputs = (rows + folds - 1) * period;
    down_columns.input.shape = {layout.outer, rows + folds - 1, period * layout.inner};
    down_columns.sliding = {{.axis = 1, .taps = folds, .origin = 0, .outputs = rows}};
  }

  Ranking along_rows;
  Ranking down_columns;
};

// The elements of each group of the result.
int64_t GroupSize(const Ranking& pass) { return pass.window().axes[0].output_stride; }

bool HasOneAxis(const Ranking& pass) { return pass.box() && pass.sliding.size() == 1; }

// Whether one launch along rows does it all, so that it can take a Part.
bool TakesParts(const std::vector<Ranking>& passes) {
  return passes.size() == 1 && !RunsDownColumns(passes[0]) && !IsLongAlongRows(passes[0]);
}

}  // namespace

std::optional<Method> OfferExtremes(const CudaContext& cuda, const Ranking& ranking) {
  if (!ranking.takes_greatest()) return std::nullopt;
  const std::vector<Ranking> passes = ExtremePasses(ranking);
  if (!HasOneAxis(passes[0])) return OfferDoubling(cuda, ranking);
  ScratchCursor scratch;
  scratch.Take<char>(passes.size() > 1 ? ranking.result().bytes() : 0);
  int64_t folded = 0;
  // Each row is read with its halo.
  double work = 0;
  for (const Ranking& pass : passes) {
    if (IsLongAlongRows(pass)) folded = std::max(folded, Folding(pass).down_columns.input.bytes());
    const SlidingAxis& along = pass.sliding[0];
    work += 2 + static_cast<double>(along.taps - 1) / static_cast<double>(along.outputs + 1);
  }
  return Method{.algorithm = "extremes",
                .cost = Cost::Passes(work),
                .scratch_bytes = scratch.used() + folded,
                .whole = !TakesParts(passes)};
}

absl::Status FindExtremes(const CudaContext& cuda, const Ranking& ranking, const KernelArgs& args) {
  const std::vector<Ranking> passes = ExtremePasses(ranking);
  if (!HasOneAxis(passes[0])) return DoubleInTiles(cuda, ranking, args);
  ScratchCursor scratch(args.scratch);
  void* const spare = scratch.Take<char>(passes.size() > 1 ? ranking.result().bytes() : 0);
  void* const folded = scratch.Take<char>(0);
  return DispatchKeys(SizeOf(ranking.input.dtype), [&]<typename Bits>() {
    return ForEachPass(passes, args, spare, [&](const Ranking& pass, const void* from, void* to) {
      if (RunsDownColumns(pass)) return RunColumns<Bits>(cuda, pass, GroupSize(pass), from, to);
      if (!IsLongAlongRows(pass)) {
        const Window all = pass.window();
        return RunRows<Bits>(cuda, TakesParts(passes) ? all.Restricted(args.part) : all,
                             {pass, from, to});
      }
      const Folding folding(pass);
      RETURN_IF_ERROR(RunRows<Bits>(cuda, folding.along_rows.window(), {pass, from, folded}));
      return RunColumns<Bits>(cuda, folding.down_columns, GroupSize(pass), folded, to);
    });
  });
}

}  // namespace gpulane
