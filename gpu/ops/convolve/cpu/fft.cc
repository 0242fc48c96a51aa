// The CPU's "fft" algorithm. Each worker takes pairs of blocks in turn.
#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <span>
#include <vector>

#include "base/status_macros.h"
#include "gpu/device/cpu/context.h"
#include "gpu/fft/vector_fft.h"
#include "gpu/ops/convolve/cpu/algorithms.h"
#include "gpu/ops/convolve/cpu/non_finite.h"
#include "gpu/ops/convolve/overlap_save.h"

namespace gpulane {
namespace {

// Workers beyond the first may hold this many elements of blocks together.
constexpr int64_t kMaxElements = 1 << 24;

int64_t WorkersFor(const CpuContext& cpu, const OverlapSave& blocks) {
  return std::min(
      {int64_t{cpu.pool.threads()}, blocks.pairs_per_channel(), 1 + kMaxElements / blocks.size()});
}

// With rows that are longer, if the transform needs that.
OverlapSave BlocksOf(const Geometry& geometry) {
  const OverlapSave usual(geometry);
  const int y_bits = usual.y().bits;
  return {geometry, y_bits, std::max(usual.x().bits, VectorFft<float>::kMinBits - y_bits)};
}

template <typename T>
SplitComplex<T> TakeNumbers(int64_t count, ScratchCursor& cursor) {
  // Apart by more than a power of two, or all would compete for the same lines of the cache.
  const int64_t padded = count + 320 / sizeof(T);
  return {cursor.Take<T>(padded), cursor.Take<T>(padded)};
}

// The scratch: a table, a mask's transform, and a block and its transform for each worker.
template <typename T>
struct Memory {
  Memory(const OverlapSave& blocks, int64_t workers, ScratchCursor& scratch) {
    const auto take = [&](int64_t count) { return TakeNumbers<T>(count * blocks.size(), scratch); };
    table = take(VectorFft<T>::kTableBlocks);
    spectrum = take(1);
    for (int64_t i = 0; i < workers; ++i) own.push_back({take(1), take(1)});
  }

  struct Own {
    SplitComplex<T> block;
    SplitComplex<T> spare;
  };

  SplitComplex<T> table;
  SplitComplex<T> spectrum;
  std::vector<Own> own;
};

// One block of a pair. What lies inside the input is copied a row at a time.
template <typename T, typename Input>
void Load(const OverlapSave& blocks, const Input* input, const OverlapSave::Pair& pair, int half,
          T* block) {
  const Geometry& g = blocks.geometry();
  const int64_t columns = blocks.x().size();
  const int64_t x = pair.x + half * blocks.x().step;
  const int64_t left = x + g.x.origin;
  const int64_t needed = x < g.x.outputs ? std::min(columns, g.x.outputs - x + g.x.taps - 1) : 0;
  const int64_t begin = std::clamp<int64_t>(-left, 0, needed);
  const int64_t end = std::clamp(g.x.length - left, begin, needed);
  for (int64_t row = 0; row < blocks.y().size(); ++row) {
    T* to = block + row * columns;
    const bool wanted = pair.y + row < g.y.outputs + g.y.taps - 1;
    const int64_t y = wanted ? Extend(pair.y + row + g.y.origin, g.y.length, g.boundary) : kOutside;
    std::fill(to + (y == kOutside ? 0 : needed), to + columns, T{0});
    if (y == kOutside) continue;
    const Input* line = input + pair.plane.input + g.InputOffset(y, 0);
    for (int64_t i = begin; i < end; ++i) to[i] = line[(left + i) * g.inner];
    for (const Range edge : {Range{0, begin}, Range{end, needed}}) {
      for (int64_t i = edge.begin; i < edge.end; ++i) {
        const int64_t from = Extend(left + i, g.x.length, g.boundary);
        to[i] = from == kOutside ? T{0} : line[from * g.inner];
      }
    }
  }
}

template <typename T>
void Store(const OverlapSave& blocks, const T* block, const OverlapSave::Pair& pair, int half,
           T* output) {
  const Geometry& g = blocks.geometry();
  const int64_t x = pair.x + half * blocks.x().step;
  const int64_t columns = std::min(blocks.x().step, g.x.outputs - x);
  for (int64_t row = 0; row < std::min(blocks.y().step, g.y.outputs - pair.y); ++row) {
    const T* from = block + row * blocks.x().size();
    const int64_t first = pair.plane.output + g.OutputOffset(pair.y + row, x);
    for (int64_t i = 0; i < columns; ++i) output[first + i * g.inner] = from[i];
  }
}

// What the workers on one mask share.
template <typename T>
struct Channel {
  const CpuContext& cpu;
  const KernelArgs& args;
  const OverlapSave& blocks;
  const VectorFft<T>& fft;
  SplitComplex<T> spectrum;
  // At its first tap.
  const T* mask;
  // Then every output is NaN, as the transform makes it.
  bool mask_has_nan;
};

// One worker's part in that.
template <typename T>
class PairConvolver {
 public:
  PairConvolver(const Channel<T>& channel, const Memory<T>::Own& memory)
      : c_(channel),
        memory_(memory),
        non_finite_{NonFiniteSamples<T>(c_.blocks), NonFiniteSamples<T>(c_.blocks)} {}

  absl::Status Convolve(const OverlapSave::Pair& pair) {
    RETURN_IF_ERROR(c_.args.Proceed());
    const View& input = c_.args.operands[0];
    for (const int half : {0, 1}) {
      if (input.spec.dtype == DType::kUint8) {
        Load(c_.blocks, input.as<uint8_t>(), pair, half, Block(half).data());
        continue;
      }
      Load(c_.blocks, input.as<T>(), pair, half, Block(half).data());
      if (!c_.mask_has_nan && !non_finite_[half].TakeFrom(Block(half))) return SumDirectly(pair);
    }
    c_.fft.Correlate(memory_.block, c_.spectrum, memory_.spare);
    for (const int half : {0, 1}) {
      // The transform has overflowed, or the mask has an infinity.
      if (!c_.mask_has_nan && !NonFiniteSamples<T>::AllFinite(Block(half)))
        return SumDirectly(pair);
      RETURN_IF_ERROR(non_finite_[half].PutInto(Block(half), c_.mask, c_.args));
      Store(c_.blocks, Block(half).data(), pair, half, c_.args.results[0].template as<T>());
    }
    return absl::OkStatus();
  }

 private:
  std::span<T> Block(int half) const {
    return {half == 0 ? memory_.block.real : memory_.block.imaginary,
            static_cast<size_t>(c_.blocks.size())};
  }

  absl::Status SumDirectly(const OverlapSave::Pair& pair) const {
    Geometry g = c_.blocks.geometry();
    const Plane& plane = pair.plane;
    g.groups = {plane.group, plane.group + 1};
    g.y.window = {pair.y, std::min(pair.y + c_.blocks.y().step, g.y.outputs)};
    g.x.window = {pair.x, std::min(pair.x + 2 * c_.blocks.x().step, g.x.outputs)};
    RETURN_IF_ERROR(c_.args.Proceed(
        static_cast<double>(g.y.window.size() * g.x.window.size() * c_.blocks.taps())));
    ConvolveDirect(c_.cpu, g, {plane.mid, plane.mid + 1}, {plane.inner, plane.inner + 1}, c_.args);
    return absl::OkStatus();
  }

  const Channel<T>& c_;
  const Memory<T>::Own memory_;
  std::array<NonFiniteSamples<T>, 2> non_finite_;
};

template <typename T>
void ConvolveAs(const CpuContext& cpu, const OverlapSave& blocks, const KernelArgs& args) {
  ScratchCursor scratch(args.scratch);
  Memory<T> memory(blocks, WorkersFor(cpu, blocks), scratch);
  if (ScratchCursor kept(args.prepared.data); args.prepared.data != nullptr)
    memory.spectrum = TakeNumbers<T>(blocks.size(), kept);
  const VectorFft<T> fft(blocks.size(), memory.table);
  const T* mask = args.operands[1].as<T>();
  for (int64_t index = 0; index < blocks.geometry().channels && args.Proceed().ok(); ++index) {
    const SplitComplex<T> taps = memory.own[0].block;
    bool has_nan = false;
    for (int64_t at = 0; at < blocks.size(); ++at) {
      taps.real[at] = blocks.Tap(mask, index, at);
      taps.imaginary[at] = 0;
      has_nan |= std::isnan(taps.real[at]);
    }
    if (!args.prepared.ready) fft.Forward(taps, memory.spectrum);
    const Channel<T> channel{
        cpu,    args, blocks, fft, memory.spectrum, mask + blocks.geometry().mask_first + index,
        has_nan};
    std::atomic<int64_t> next = 0;
    cpu.pool.ParallelFor(std::ssize(memory.own), 1, [&](int64_t worker, int64_t) {
      PairConvolver<T> convolver(channel, memory.own[worker]);
      for (int64_t pair = next++; pair < blocks.pairs_per_channel(); pair = next++) {
        if (!convolver.Convolve(blocks.PairAt(index, pair)).ok()) return;
      }
    });
  }
}

}  // namespace

int64_t FftScratchBytes(const CpuContext& cpu, const Geometry& geometry, DType dtype) {
  const OverlapSave blocks = BlocksOf(geometry);
  const int64_t workers = WorkersFor(cpu, blocks);
  ScratchCursor scratch;
  dtype == DType::kFloat32 ? void(Memory<float>(blocks, workers, scratch))
                           : void(Memory<double>(blocks, workers, scratch));
  return scratch.used();
}

// The spectrum of a single mask. Several masks take turns in the scratch.
int64_t FftPreparedBytes(const Geometry& geometry, DType dtype) {
  if (geometry.channels != 1) return 0;
  const int64_t size = BlocksOf(geometry).size();
  ScratchCursor cursor;
  dtype == DType::kFloat32 ? void(TakeNumbers<float>(size, cursor))
                           : void(TakeNumbers<double>(size, cursor));
  return cursor.used();
}

void ConvolveByFft(const CpuContext& cpu, const Geometry& geometry, const KernelArgs& args) {
  const bool single = args.results[0].spec.dtype == DType::kFloat32;
  (single ? ConvolveAs<float> : ConvolveAs<double>)(cpu, BlocksOf(geometry), args);
}

}  // namespace gpulane
