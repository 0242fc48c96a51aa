// The CPU's "fft" algorithm. Each worker takes pairs of blocks in turn.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <vector>

#include "gpu/device/cpu/context.h"
#include "gpu/fft/vector_fft.h"
#include "gpu/ops/convolve/cpu/algorithms.h"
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

// The scratch: a table, a mask's transform, and a block and its transform for each worker.
template <typename T>
struct Memory {
  Memory(const OverlapSave& blocks, int64_t workers, ScratchCursor& scratch) {
    const auto take = [&](int64_t count) {
      // Apart by more than a power of two, or all would compete for the same lines of the cache.
      const int64_t padded = count * blocks.size() + 320 / sizeof(T);
      return SplitComplex<T>{scratch.Take<T>(padded), scratch.Take<T>(padded)};
    };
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

// False if an output came out NaN or infinite.
template <typename T>
bool Store(const OverlapSave& blocks, const T* block, const OverlapSave::Pair& pair, int half,
           T* output) {
  const Geometry& g = blocks.geometry();
  const int64_t x = pair.x + half * blocks.x().step;
  const int64_t columns = std::min(blocks.x().step, g.x.outputs - x);
  bool finite = true;
  for (int64_t row = 0; row < std::min(blocks.y().step, g.y.outputs - pair.y); ++row) {
    const T* from = block + row * blocks.x().size();
    const int64_t first = pair.plane.output + g.OutputOffset(pair.y + row, x);
    for (int64_t i = 0; i < columns; ++i) {
      output[first + i * g.inner] = from[i];
      finite &= std::isfinite(from[i]);
    }
  }
  return finite;
}

template <typename T>
bool ConvolvePair(const OverlapSave& blocks, const VectorFft<T>& fft, const OverlapSave::Pair& pair,
                  const Memory<T>& memory, int64_t worker, const KernelArgs& args) {
  const auto [block, spare] = memory.own[worker];
  const View& input = args.operands[0];
  for (const int half : {0, 1}) {
    T* part = half == 0 ? block.real : block.imaginary;
    input.spec.dtype == DType::kUint8 ? Load(blocks, input.as<uint8_t>(), pair, half, part)
                                      : Load(blocks, input.as<T>(), pair, half, part);
  }
  fft.Correlate(block, memory.spectrum, spare);
  T* output = args.results[0].as<T>();
  return Store(blocks, block.real, pair, 0, output) &&
         Store(blocks, block.imaginary, pair, 1, output);
}

// A transform spreads a NaN over its block, where it should touch only the windows that hold it.
void RecomputeDirectly(const CpuContext& cpu, const OverlapSave& blocks,
                       const OverlapSave::Pair& pair, const KernelArgs& args) {
  Geometry g = blocks.geometry();
  const Plane& plane = pair.plane;
  g.groups = {plane.group, plane.group + 1};
  g.y.window = {pair.y, std::min(pair.y + blocks.y().step, g.y.outputs)};
  g.x.window = {pair.x, std::min(pair.x + 2 * blocks.x().step, g.x.outputs)};
  ConvolveDirect(cpu, g, {plane.mid, plane.mid + 1}, {plane.inner, plane.inner + 1}, args);
}

template <typename T>
void ConvolveAs(const CpuContext& cpu, const OverlapSave& blocks, const KernelArgs& args) {
  ScratchCursor scratch(args.scratch);
  const Memory<T> memory(blocks, WorkersFor(cpu, blocks), scratch);
  const VectorFft<T> fft(blocks.size(), memory.table);
  for (int64_t channel = 0; channel < blocks.geometry().channels; ++channel) {
    const SplitComplex<T> taps = memory.own[0].block;
    for (int64_t at = 0; at < blocks.size(); ++at) {
      taps.real[at] = blocks.Tap(args.operands[1].as<T>(), channel, at);
      taps.imaginary[at] = 0;
    }
    fft.Forward(taps, memory.spectrum);
    std::atomic<int64_t> next = 0;
    cpu.pool.ParallelFor(std::ssize(memory.own), 1, [&](int64_t worker, int64_t) {
      for (int64_t index = next++; index < blocks.pairs_per_channel(); index = next++) {
        const OverlapSave::Pair pair = blocks.PairAt(channel, index);
        if (!ConvolvePair(blocks, fft, pair, memory, worker, args))
          RecomputeDirectly(cpu, blocks, pair, args);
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

void ConvolveByFft(const CpuContext& cpu, const Geometry& geometry, const KernelArgs& args) {
  const bool single = args.results[0].spec.dtype == DType::kFloat32;
  (single ? ConvolveAs<float> : ConvolveAs<double>)(cpu, BlocksOf(geometry), args);
}

}  // namespace gpulane
