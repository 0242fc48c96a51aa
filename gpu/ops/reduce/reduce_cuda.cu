#include <bit>
#include <cub/util_ptx.cuh>

#include "gpu/array/divisor.h"
#include "gpu/device/cuda/packets.cuh"
#include "gpu/ops/reduce/spread.cuh"
#include "gpu/ops/reduce/tree.h"

namespace gpulane {
namespace {

constexpr int kThreads = 256;
// Aiming at more blocks on a multiprocessor, the compiler saves registers by loading one by one.
constexpr int kResidentBlocks = 4;
// The elements of a block of FoldRuns, and of a thread of FoldColumns. Narrow ones arrive too
// quickly to repay a block that folds so few.
constexpr int kRunLength = 32 * kThreads;
constexpr int kNarrowRunLength = 4 * kRunLength;
constexpr int kColumnLength = 64;
// Of a shorter row that is not aligned, too much would lie outside whole packets.
constexpr int kLeastForPackets = 256;
constexpr int kFewRows = 128;
// Of FoldShortLines. A longer line has enough loads of its own.
constexpr int kMaxShortLine = 15;
constexpr int kMaxShortLineBytes = 24;
constexpr int kLinesOfThread = 4;

template <typename Monoid, typename Load>
inline constexpr bool kIsLaterLevel = std::is_same_v<Load, LoadState<typename Monoid::State>>;

// Where a level leaves each part's state. The last has no `states`.
template <typename State, typename Finish>
struct Outlet {
  State* states;
  Finish finish;

  __device__ void operator()(State state, int64_t index) const {
    states != nullptr ? void(states[index] = state) : finish(state, index);
  }
};

// One thread's elements of a part that begins at position `first`. It adds them in their order.
template <typename Monoid, typename Load>
struct Tally {
  Load load;
  int64_t first;
  int64_t output;
  Monoid::State state = Monoid::Identity();

  __device__ void Add(int64_t offset, int i) {
    state = Monoid::Combine(state, load(offset, first + i, output));
  }
  __device__ Monoid::State Total() const { return state; }
};

// Comparing whole states would take longer than reading the elements. In order, a tie never wins.
template <typename T>
struct Tally<Least, LoadKey<T>> {
  LoadKey<T> load;
  int64_t first;
  int64_t output;
  OrderKey<T> least = std::numeric_limits<OrderKey<T>>::max();
  int at = -1;

  __device__ void Add(int64_t offset, int i) {
    const auto key = static_cast<OrderKey<T>>(load(offset, first + i, output).key);
    // Of floats, only one that is skipped has the largest key.
    if (key < least || (!kIsInexact<T> && at < 0)) {
      least = key;
      at = i;
    }
  }
  __device__ Least::State Total() const {
    return at < 0 ? Least::Identity() : Least::State{least, first + at};
  }
};

// Halves come twice as fast, so there is time only for one minimum, of a rank and a position in
// one.
template <typename T>
  requires kIsHalf<T>
struct Tally<Least, LoadKey<T>> {
  static constexpr int kPositions = 1 << 16;
  // The ranks that a NaN has if it wins, and if it is skipped.
  static constexpr int kFirst = -0x7fff;
  static constexpr int kLast = 0x7fff;

  LoadKey<T> load;
  int64_t first;
  int64_t output;
  int least = kLast * kPositions;

  __device__ void Add(int64_t offset, int i) {
    const auto bits = static_cast<int16_t>(load.input.data[offset].bits);
    const int size = bits & 0x7fff;
    const int direction = load.largest ? -kPositions : kPositions;
    const int nan = (load.input.skip_nan ? kLast : kFirst) * kPositions;
    const int rank = size > T::kInfinity ? nan : size * (bits < 0 ? -direction : direction);
    least = min(least, rank + i);
  }
  __device__ Least::State Total() const {
    const int rank = least >> 16;
    if (rank == kLast) return Least::Identity();
    // Order keys have one more, for -0.0, between the negative numbers and the rest.
    const int key = rank - kFirst + (rank >= 0 ? 1 : 0);
    return {static_cast<uint64_t>(key), first + (least & (kPositions - 1))};
  }
};

template <typename Number, typename T>
struct Tally<Spread<Number>, LoadForSpread<T>> {
  LoadForSpread<T> load;
  int64_t first;
  int64_t output;
  Spread<Number>::Run run;

  __device__ void Add(int64_t offset, int) {
    const T value = load.input.data[offset];
    if (!load.input.Skips(value)) run.Add(Convert<Number>(value));
  }
  __device__ Spread<Number>::State Total() const { return run.Total(); }
};

// The state of every `stride`-th element from the i-th of `count`. In memory they begin at `offset`
// and are `step` apart.
template <typename Monoid, typename Load>
__device__ Monoid::State FoldOwn(Tally<Monoid, Load> tally, int i, int stride, int count,
                                 int64_t offset, int64_t step) {
  // A later level is brief, and would take as long to be launched.
  LetNextKernelStart();
  if constexpr (kIsLaterLevel<Monoid, Load>) AwaitPreviousKernel();

  // The loads of a batch are in flight together.
  const auto add_batches = [&](auto size) {
#pragma unroll 1
    while (i + (size.value - 1) * stride < count) {
#pragma unroll
      for (int k = 0; k < size.value; ++k, i += stride, offset += step) tally.Add(offset, i);
    }
  };
  add_batches(std::integral_constant<int, 16>());
  add_batches(std::integral_constant<int, 8>());
  add_batches(std::integral_constant<int, 4>());
  add_batches(std::integral_constant<int, 3>());
  add_batches(std::integral_constant<int, 1>());
  return tally.Total();
}

// Elements of one or two bytes fill the bus only as packets. A product has a second array.
template <typename Load>
concept LoadsNarrow = requires(Load load) { requires sizeof(*load.input.data) < 4; } &&
                      !requires(Load load) { load.other; };

// As FoldOwn(), for a thread that takes every `lanes`-th packet of a run that begins at `offset`.
template <typename Monoid, typename Load>
__device__ Monoid::State FoldOwnPackets(Tally<Monoid, Load> tally, int lane, int lanes, int count,
                                        int64_t offset) {
  LetNextKernelStart();
  const auto* const run = tally.load.input.data + offset;
  constexpr int kWidth = 16 / sizeof(*run);
  const int head = min(count, static_cast<int>(-offset & (kWidth - 1)));
#pragma unroll 1
  for (int i = lane; i < head; i += lanes) tally.Add(offset + i, i);
  int i = head + lane * kWidth;
  const auto add_batches = [&](auto size) {
#pragma unroll 1
    while (i + ((size.value - 1) * lanes + 1) * kWidth <= count) {
      decltype(LoadPacket<kWidth>(run)) packets[size.value];
#pragma unroll
      for (int k = 0; k < size.value; ++k)
        packets[k] = LoadPacket<kWidth>(run + i + k * lanes * kWidth);
#pragma unroll
      for (int k = 0; k < size.value; ++k, i += lanes * kWidth) {
        tally.load.input.data = packets[k].elements;
#pragma unroll
        for (int j = 0; j < kWidth; ++j) tally.Add(j, i + j);
      }
    }
  };
  add_batches(std::integral_constant<int, kRunLength / kThreads / kWidth>());
  add_batches(std::integral_constant<int, 1>());
  tally.load.input.data = run;
#pragma unroll 1
  for (i = count - (count - head) % kWidth + lane; i < count; i += lanes) tally.Add(i, i);
  return tally.Total();
}

// Gives the first of each `lanes` neighbouring threads the state of them all.
template <typename Monoid, typename State>
__device__ State FoldLanes(State state, int lanes) {
#pragma unroll 1
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    state = Monoid::Combine(state, cub::ShuffleDown<kWarp>(state, distance, kWarp - 1, ~0U));
  }
  return state;
}

// For contiguous rows: 2^lane_bits threads fold one part, a run of neighbours. They are a block, or
// at most a warp.
template <typename Monoid, typename Load, typename Out>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    FoldRuns(AxisLayout layout, unsigned parts, int run_length, int lane_bits, Load load,
             Out outlet) {
  const int lanes = 1 << lane_bits;
  const int64_t index = ThreadIndex() >> lane_bits;
  const int64_t row = parts == 1 ? index : blockIdx.x / parts;
  const int64_t first = (index - row * parts) * run_length;
  const int count = row < layout.outer ? min(int64_t{run_length}, layout.length - first) : 0;
  const int lane = threadIdx.x & (lanes - 1);
  const int64_t offset = row * layout.length + first;
  auto state = [&] {
    if constexpr (LoadsNarrow<Load>) {
      if (layout.length >= kLeastForPackets || layout.length % 16 == 0)
        return FoldOwnPackets<Monoid, Load>({load, first, row}, lane, lanes, count, offset);
    }
    return FoldOwn<Monoid, Load>({load, first, row}, lane, lanes, count, offset + lane, lanes);
  }();
  state = FoldLanes<Monoid>(state, min(lanes, kWarp));
  if (lanes == kThreads) {
    constexpr int kWarps = kThreads / kWarp;
    __shared__ typename Monoid::State of_warps[kWarps];
    if (lane % kWarp == 0) of_warps[lane / kWarp] = state;
    __syncthreads();
    if (lane < kWarp) state = FoldLanes<Monoid>(of_warps[lane % kWarps], kWarps);
  }
  if (lane == 0 && row < layout.outer) outlet(state, index);
}

// For lines that lie side by side: a block folds one part of each of some neighbours. Its threads
// are [rows, lines]: y and x of threadIdx. The grid is [parts, bands of lines].
template <typename Monoid, typename Load, typename Out>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    FoldColumns(AxisLayout layout, Divisor inner, unsigned bands, int64_t parts, Load load,
                Out outlet) {
  const int rows = blockDim.y;
  const int64_t part = blockIdx.x / bands;
  const int64_t line = (blockIdx.x - part * bands) * blockDim.x + threadIdx.x;
  int64_t outer = line;
  const int64_t column = inner.Split(outer);
  const int64_t first = part * rows * kColumnLength;
  const int count =
      outer < layout.outer ? min(int64_t{rows} * kColumnLength, layout.length - first) : 0;
  const int64_t offset = (outer * layout.length + first + threadIdx.y) * layout.inner + column;
  auto state = FoldOwn<Monoid, Load>({load, first, line}, threadIdx.y, rows, count, offset,
                                     rows * layout.inner);

  __shared__ typename Monoid::State states[kThreads];
  const int own = threadIdx.y * blockDim.x + threadIdx.x;
#pragma unroll 1
  for (unsigned left = rows; left > 1; left = (left + 1) / 2) {
    const unsigned half = (left + 1) / 2;
    if (threadIdx.y >= half && threadIdx.y < left) states[own] = state;
    __syncthreads();
    if (threadIdx.y + half < left) state = Monoid::Combine(state, states[own + half * blockDim.x]);
  }
  if (threadIdx.y == 0 && outer < layout.outer)
    outlet(state, (outer * parts + part) * layout.inner + column);
}

// For lines so short that finding one would take longer than folding it, and that one would leave
// too few loads in flight. A thread has several whole lines, a block's width apart.
template <typename Monoid, typename Load, typename Finish>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    FoldShortLines(int64_t lines, int length, Divisor inner, Load load, Finish finish) {
  const int64_t first = int64_t{blockIdx.x} * kThreads * kLinesOfThread + threadIdx.x;
  Tally<Monoid, Load> tallies[kLinesOfThread];
  int64_t offsets[kLinesOfThread];
#pragma unroll
  for (int k = 0; k < kLinesOfThread; ++k) {
    const int64_t line = min(first + k * kThreads, lines - 1);
    tallies[k] = {load, 0, line};
    offsets[k] = line + inner.Quotient(line) * inner.value() * (length - 1);
  }
#pragma unroll 2
  for (int i = 0; i < length; ++i) {
#pragma unroll
    for (int k = 0; k < kLinesOfThread; ++k) tallies[k].Add(offsets[k] + i * inner.value(), i);
  }
#pragma unroll
  for (int k = 0; k < kLinesOfThread; ++k) {
    if (first + k * kThreads < lines) finish(tallies[k].Total(), first + k * kThreads);
  }
}

struct CudaBackend {
  CudaBackend(const CudaContext& context, DType input)
      : cuda(context), size(SizeOf(input)), run_length(size < 4 ? kNarrowRunLength : kRunLength) {}

  static constexpr bool kSpreadsAtOnce = true;
  static constexpr bool kSearchesByVectors = false;

  const CudaContext& cuda;
  // Of an element of the input.
  int size;
  int run_length;

  bool IsShort(AxisLayout layout) const {
    return layout.length <= kMaxShortLine && layout.length * size <= kMaxShortLineBytes &&
           layout.inner > 0;
  }

  // Of a block of FoldColumns. A short axis gets few, so that each thread has some loads in flight.
  static int Rows(AxisLayout layout) {
    return std::clamp<int64_t>(layout.length / 8, 1,
                               kThreads / std::clamp<int64_t>(layout.inner, 1, kWarp));
  }

  int64_t Parts(AxisLayout layout) const {
    const int part = layout.inner == 1 ? run_length : Rows(layout) * kColumnLength;
    return std::max<int64_t>(1, CeilDiv(layout.length, part));
  }

  // A short row gets few threads, so that each has some loads in flight. But few rows cannot fill a
  // GPU anyway, and then only a thread's wait counts.
  static int LaneBits(AxisLayout layout) {
    const bool in_blocks = layout.length >= (layout.outer < kFewRows ? 1 : 16) * kThreads;
    const int64_t lanes = in_blocks ? kThreads : std::clamp<int64_t>(layout.length / 8, 1, kWarp);
    return std::bit_width(static_cast<unsigned>(lanes)) - 1;
  }

  template <typename Monoid, typename Load, typename State, typename Finish>
  absl::Status Fold(AxisLayout layout, Load load, State* states, Finish finish) const {
    using Out = Outlet<State, Finish>;
    const int64_t parts = Parts(layout);
    const int64_t count = layout.lines() * parts;
    const Out outlet{states, finish};
    constexpr bool kEarly = kIsLaterLevel<Monoid, Load>;
    if constexpr (!kEarly) {
      if (IsShort(layout)) {
        return Launch(cuda, GridFor(CeilDiv(count, kLinesOfThread), kThreads),
                      FoldShortLines<Monoid, Load, Finish>, count, layout.length,
                      Divisor(layout.inner), load, finish);
      }
    }
    if (layout.inner > 1) {
      const dim3 threads(kThreads / Rows(layout), Rows(layout));
      const int64_t bands = CeilDiv(layout.lines(), threads.x);
      return Launch(cuda, {.blocks = bands * parts, .threads = threads, .early = kEarly},
                    FoldColumns<Monoid, Load, Out>, layout, Divisor(layout.inner), bands, parts,
                    load, outlet);
    }
    const int bits = LaneBits(layout);
    Grid grid = GridFor(count << bits, kThreads);
    grid.early = kEarly;
    return Launch(cuda, grid, FoldRuns<Monoid, Load, Out>, layout, parts, run_length, bits, load,
                  outlet);
  }

  template <typename T, typename Finish, typename Climb>
  static absl::Status FoldSpreadAtOnce(Elements<T> input, Finish finish, Climb climb) {
    return climb.template operator()<Spread<DoubleOf<T>>>(LoadForSpread<T>{input}, finish);
  }

  absl::Status Clear(int32_t* flag) const { return gpulane::Clear(cuda, flag); }
};

}  // namespace

absl::StatusOr<Method> Reduce::Choose(const CudaContext& cuda, Operands operands) const {
  return Method{"tree", Cost::Passes(1),
                ReductionTree(CudaBackend(cuda, operands[0].spec.dtype), *this, operands[0].spec)
                    .scratch_bytes()};
}

absl::Status Reduce::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return ReductionTree(CudaBackend(cuda, args.operands[0].spec.dtype), *this, args.operands[0].spec,
                       args.scratch)
      .Run(args);
}

}  // namespace gpulane
