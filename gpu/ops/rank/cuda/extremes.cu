// Minimum and maximum filters: by doubling in a tile, or down columns by running extremes.
#include <algorithm>

#include "gpu/ops/rank/cuda/kernels.cuh"
#include "gpu/ops/rank/extremes.h"
#include "gpu/ops/rank/networks.h"
#include "gpu/ops/window/block_tile.cuh"

namespace gpulane {
namespace {

constexpr int kOwnExtremes = 16;

// A longer window along rows is made of windows of about half as many elements.
constexpr int64_t kMaxRowSpan = 2048;

constexpr int kColumnThreads = 128;
// Up to here, the running extremes of a column stay in shared memory.
constexpr int kMaxSharedColumnBytes = kDefaultSharedBytes / kColumnThreads;

// As a kernel's parameter: twice each step's distance, and one more if it doubles.
struct StepList {
  static constexpr size_t kMaxCount = 512;
  int count;
  int steps[kMaxCount];
};

template <typename Bits>
using DoublingTile = BlockTile<typename KeyArrays<Bits>::Key, 2>;

template <typename Bits>
__global__ void __launch_bounds__(DoublingTile<Bits>::kThreads)
    DoublingKernel(const __grid_constant__ Tiling tiling, const __grid_constant__ StepList list,
                   KeyArrays<Bits> arrays) {
  using Key = KeyArrays<Bits>::Key;
  const DoublingTile<Bits> tile(tiling, blockIdx.x);
  tile.Load(arrays.input, arrays.outside, [&](Bits bits) { return arrays.Encode(bits); });
  int places[kOwnExtremes];
  tile.FindPlaces(places);

  Key greatest[kOwnExtremes] = {};
  Key* keys = tile.elements();
  Key* spare = keys + tiling.size();
  // What lies past here would stand for elements beyond the tile.
  int valid = tiling.size();
  for (int s = 0; s < list.count; ++s) {
    const int distance = list.steps[s] / 2;
    if (list.steps[s] % 2 == 0) {
#pragma unroll
      for (int k = 0; k < kOwnExtremes; ++k)
        greatest[k] = networks::Greater(greatest[k], keys[places[k] + distance]);
      continue;
    }
    valid -= distance;
#pragma unroll 4
    for (int i = threadIdx.x; i < valid; i += DoublingTile<Bits>::kThreads)
      spare[i] = networks::Greater(keys[i], keys[i + distance]);
    __syncthreads();
    std::swap(keys, spare);
  }
  tile.template ForOwnOutputs<kOwnExtremes>(
      [&](int k, int, int64_t offset) { arrays.Store(offset, greatest[k]); });
}

std::optional<Tiling> DoublingTiling(const CudaContext& cuda, const Ranking& ranking) {
  return DispatchKeys(SizeOf(ranking.input.dtype), [&]<typename Bits>() {
    return DoublingTile<Bits>::Fit(cuda, ranking.window(), kOwnExtremes);
  });
}

template <typename Bits>
absl::Status Double(const CudaContext& cuda, const Ranking& ranking, std::optional<Part> part,
                    const void* from, void* to) {
  std::optional<Tiling> tiling = DoublingTiling(cuda, ranking);
  if (!tiling) return absl::InternalError("a window does not fit its tile");
  if (part) tiling = tiling->For(tiling->window().Restricted(*part));
  StepList list = {};
  for (const auto [distance, doubles] : ExtremeSteps(ranking, *tiling))
    list.steps[list.count++] = 2 * distance + int{doubles};
  return Launch(cuda, DoublingTile<Bits>::GridOf(*tiling), DoublingKernel<Bits>, *tiling, list,
                KeyArrays<Bits>(ranking, from, to));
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
  const auto read = [&](int begin, int step, int many, auto visit) {
    for (int done = 0; done < many; done += kAtOnce) {
      Key keys[kAtOnce];
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        const int64_t row = first + rows.origin + begin + min(done + k, many - 1) * step;
        keys[k] = arrays.Load(Combine(input, rows.Locate(row, columns.boundary)));
      }
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        if (done + k < many) visit(begin + (done + k) * step, keys[k]);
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
  read(taps, 1, count - 1, [&](int row, Key key) {
    const int i = row - taps + 1;
    running = networks::Greater(running, key);
    arrays.Store(output + i * width, networks::Greater<Key>(running, end_from(i)));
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

bool RunsDownColumns(const Ranking& pass) {
  return pass.box() && pass.sliding.size() == 1 && pass.window().rank > 2;
}

bool IsLongAlongRows(const Ranking& pass) {
  return pass.box() && pass.sliding.size() == 1 && pass.window().last().span() > kMaxRowSpan;
}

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

// Whether one launch of the tile kernel does it all, so that it can take a Part.
bool TakesParts(const std::vector<Ranking>& passes) {
  return passes.size() == 1 && !RunsDownColumns(passes[0]) && !IsLongAlongRows(passes[0]);
}

}  // namespace

std::optional<Method> OfferExtremes(const CudaContext& cuda, const Ranking& ranking) {
  if (!ranking.takes_greatest()) return std::nullopt;
  const std::vector<Ranking> passes = ExtremePasses(ranking);
  if (TakesParts(passes)) {
    const std::optional<Tiling> tiling = DoublingTiling(cuda, passes[0]);
    if (!tiling) return std::nullopt;
    const std::vector<ExtremeStep> steps = ExtremeSteps(passes[0], *tiling);
    if (steps.size() > StepList::kMaxCount) return std::nullopt;
    return Method{
        .algorithm = "extremes", .cost = CostOfSteps(steps, *tiling), .granule = tiling->granule()};
  }
  ScratchCursor scratch;
  scratch.Take<char>(passes.size() > 1 ? ranking.result().bytes() : 0);
  int64_t folded = 0;
  for (const Ranking& pass : passes) {
    if (IsLongAlongRows(pass)) folded = std::max(folded, Folding(pass).down_columns.input.bytes());
  }
  return Method{.algorithm = "extremes",
                .cost = Cost::Passes(2 * static_cast<double>(passes.size())),
                .scratch_bytes = scratch.used() + folded,
                .whole = true};
}

absl::Status FindExtremes(const CudaContext& cuda, const Ranking& ranking, const KernelArgs& args) {
  const std::vector<Ranking> passes = ExtremePasses(ranking);
  const std::optional<Part> part = TakesParts(passes) ? std::optional(args.part) : std::nullopt;
  ScratchCursor scratch(args.scratch);
  void* const spare = scratch.Take<char>(passes.size() > 1 ? ranking.result().bytes() : 0);
  void* const folded = scratch.Take<char>(0);
  return DispatchKeys(SizeOf(ranking.input.dtype), [&]<typename Bits>() {
    return ForEachPass(passes, args, spare, [&](const Ranking& pass, const void* from, void* to) {
      if (RunsDownColumns(pass)) return RunColumns<Bits>(cuda, pass, GroupSize(pass), from, to);
      if (!IsLongAlongRows(pass)) return Double<Bits>(cuda, pass, part, from, to);
      const Folding folding(pass);
      RETURN_IF_ERROR(Double<Bits>(cuda, folding.along_rows, std::nullopt, from, folded));
      return RunColumns<Bits>(cuda, folding.down_columns, GroupSize(pass), folded, to);
    });
  });
}

}  // namespace gpulane
