// The CPU's "fft" algorithm, on Eigen's transform. Each worker takes pairs of blocks in turn.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <complex>
#include <vector>

#include "eigen3/unsupported/Eigen/FFT"
#include "gpu/device/cpu/context.h"
#include "gpu/ops/convolve/cpu_algorithms.h"
#include "gpu/ops/convolve/overlap_save.h"

namespace gpulane {
namespace {

// Workers beyond the first may hold this many elements of blocks together.
constexpr int64_t kMaxElements = 1 << 24;

int64_t WorkersFor(const CpuContext& cpu, const OverlapSave& blocks) {
  return std::min(
      {int64_t{cpu.pool.threads()}, blocks.pairs_per_channel(), 1 + kMaxElements / blocks.size()});
}

template <typename T>
class Worker {
 public:
  using Complex = std::complex<T>;

  // `memory` holds two blocks.
  Worker(const OverlapSave& blocks, const Call& call, Complex* memory)
      : blocks_(blocks), call_(call), block_(memory), spare_(memory + blocks.size()) {}

  void TransformMask(int64_t channel, Complex* spectrum) {
    for (int64_t at = 0; at < blocks_.size(); ++at) {
      block_[at] = blocks_.Weight(call_.operands[1].as<T>(), channel, at);
    }
    Forward();
    std::copy_n(block_, blocks_.size(), spectrum);
  }

  // False if an output came out NaN or infinite.
  bool Convolve(const OverlapSave::Pair& pair, const Complex* spectrum) {
    const View& input = call_.operands[0];
    input.spec.dtype == DType::kUint8 ? Load(input.as<uint8_t>(), pair) : Load(input.as<T>(), pair);
    // The inverse transform is the forward one between two conjugations, which saves a table.
    Forward();
    for (int64_t at = 0; at < blocks_.size(); ++at)
      block_[at] = std::conj(block_[at] * spectrum[at]);
    Forward();

    bool finite = true;
    T* output = call_.results[0].as<T>() + pair.plane.output;
    for (const int half : {0, 1}) {
      for (int64_t at = 0; at < blocks_.size(); ++at) {
        const auto [y, x, kept] = blocks_.PlaceOf(pair, half, at);
        if (!kept) continue;
        const T value = half == 0 ? block_[at].real() : -block_[at].imag();
        output[blocks_.geometry().OutputOffset(y, x)] = value;
        finite &= std::isfinite(value);
      }
    }
    return finite;
  }

 private:
  template <typename Input>
  void Load(const Input* input, const OverlapSave::Pair& pair) {
    for (int64_t at = 0; at < blocks_.size(); ++at) {
      block_[at] = Complex(blocks_.Sample(input, pair, 0, at), blocks_.Sample(input, pair, 1, at));
    }
  }

  void Forward() {
    const int64_t rows = blocks_.y().size();
    const int64_t columns = blocks_.x().size();
    for (int64_t row = 0; row < rows; ++row) {
      fft_.fwd(spare_ + row * columns, block_ + row * columns, columns);
    }
    if (rows == 1) return std::swap(block_, spare_);
    column_.resize(2 * rows);
    for (int64_t x = 0; x < columns; ++x) {
      for (int64_t y = 0; y < rows; ++y) column_[y] = spare_[y * columns + x];
      fft_.fwd(&column_[rows], column_.data(), rows);
      for (int64_t y = 0; y < rows; ++y) block_[y * columns + x] = column_[rows + y];
    }
  }

  const OverlapSave& blocks_;
  const Call& call_;
  Complex* block_;
  Complex* spare_;
  std::vector<Complex> column_;
  Eigen::FFT<T> fft_;
};

// A transform spreads a NaN over its block, where it should touch only the windows that hold it.
void RecomputeDirectly(const CpuContext& cpu, const OverlapSave& blocks,
                       const OverlapSave::Pair& pair, const Call& call) {
  Geometry g = blocks.geometry();
  const Plane& plane = pair.plane;
  g.groups = {plane.group, plane.group + 1};
  g.y.window = {pair.y, std::min(pair.y + blocks.y().step, g.y.outputs)};
  g.x.window = {pair.x, std::min(pair.x + 2 * blocks.x().step, g.x.outputs)};
  ConvolveDirect(cpu, g, {plane.mid, plane.mid + 1}, {plane.inner, plane.inner + 1}, call);
}

template <typename T>
void ConvolveAs(const CpuContext& cpu, const OverlapSave& blocks, const Call& call) {
  auto* spectrum = static_cast<std::complex<T>*>(call.scratch);
  std::vector<Worker<T>> workers;
  workers.reserve(WorkersFor(cpu, blocks));
  for (int64_t i = 0; i < WorkersFor(cpu, blocks); ++i) {
    workers.emplace_back(blocks, call, spectrum + (1 + 2 * i) * blocks.size());
  }
  for (int64_t channel = 0; channel < blocks.geometry().channels; ++channel) {
    workers[0].TransformMask(channel, spectrum);
    std::atomic<int64_t> next = 0;
    cpu.pool.ParallelFor(std::ssize(workers), 1, [&](int64_t worker, int64_t) {
      for (int64_t index = next++; index < blocks.pairs_per_channel(); index = next++) {
        const OverlapSave::Pair pair = blocks.PairAt(channel, index);
        if (!workers[worker].Convolve(pair, spectrum)) RecomputeDirectly(cpu, blocks, pair, call);
      }
    });
  }
}

}  // namespace

int64_t FftScratchBytes(const CpuContext& cpu, const Geometry& geometry, DType dtype) {
  const OverlapSave blocks(geometry);
  // A worker's third block is left untouched. It stands for the table that Eigen allocates.
  return (1 + 3 * WorkersFor(cpu, blocks)) * blocks.size() * 2 * SizeOf(dtype);
}

void ConvolveByFft(const CpuContext& cpu, const Geometry& geometry, const Call& call) {
  const bool single = call.results[0].spec.dtype == DType::kFloat32;
  (single ? ConvolveAs<float> : ConvolveAs<double>)(cpu, OverlapSave(geometry), call);
}

}  // namespace gpulane
