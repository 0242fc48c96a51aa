// The CPU's "direct" algorithm. A task computes one tile: a run of x positions of one output row,
// for a few of the interleaved channels.
#include <algorithm>
#include <array>
#include <vector>

#include "gpu/device/cpu/context.h"
#include "gpu/ops/convolve/cpu/accumulate.h"
#include "gpu/ops/convolve/cpu/algorithms.h"

namespace gpulane {
namespace {

// A tile's sums and samples fit the L1 cache.
constexpr int64_t kTileElements = 2048;
constexpr int64_t kMaxTileChannels = 16;
// With a long mask even one tile takes long, so it asks this often whether to go on.
constexpr int64_t kChainsBetweenChecks = 64;

struct Tile {
  int64_t group;
  int64_t row;
  int64_t mid;
  Range x;
  Range inner;
};

template <typename T>
class TileConvolver {
 public:
  TileConvolver(const Geometry& geometry, const KernelArgs& args)
      : g_(geometry),
        args_(args),
        input_(args.operands[0]),
        mask_(args.operands[1].as<T>()),
        output_(args.results[0].as<T>()) {}

  // False if the job has to stop.
  bool Compute(const Tile& tile) {
    const int64_t width = tile.inner.size();
    const int64_t count = tile.x.size() * width;
    const int64_t first = g_.OutputRow(tile.group, tile.row, tile.mid) + tile.inner.begin;
    sums_.assign(count + kAccumulateSlack, 0);
    const bool one_chain = g_.y.taps * g_.x.taps <= kChainLength<T>;
    totals_.assign(one_chain ? 0 : count, 0);

    int64_t chain = 0;
    for (int64_t ty = 0; ty < g_.y.taps; ++ty) {
      const T* taps = mask_ + g_.FirstTap(first) + ty * g_.y.mask_stride;
      for (int64_t tx = 0; tx < g_.x.taps; tx += kChainLength<T>) {
        const int64_t length = std::min<int64_t>(kChainLength<T>, g_.x.taps - tx);
        if (chain + length > kChainLength<T>) {
          if (++chains_ % kChainsBetweenChecks == 0 && !args_.Proceed().ok()) return false;
          EndChain();
          chain = 0;
        }
        chain += length;
        for (int64_t t = 0; t < length; ++t) weights_[t] = taps[(tx + t) * g_.x.mask_stride];
        const int64_t x = tile.x.begin + g_.x.origin + tx;
        const int64_t y = tile.row + g_.y.origin + ty;
        const Range reach{x, x + tile.x.size() + length - 1};
        input_.spec.dtype == DType::kUint8 ? Gather(input_.as<uint8_t>(), tile, y, reach)
                                           : Gather(input_.as<T>(), tile, y, reach);
        Accumulate(samples_.data(), width, std::span<const T>(weights_.data(), length), count,
                   sums_.data());
      }
    }
    EndChain();

    T* output = output_ + first + tile.x.begin * g_.inner;
    const int64_t run = width == g_.inner ? count : width;
    for (int64_t i = 0; i < count / run; ++i) {
      one_chain ? std::copy_n(&sums_[i * run], run, output + i * g_.inner)
                : std::copy_n(&totals_[i * run], run, output + i * g_.inner);
    }
    return true;
  }

 private:
  void EndChain() {
    for (size_t i = 0; i < totals_.size(); ++i) totals_[i] += std::exchange(sums_[i], 0);
  }

  // Packs positions `x` of the extended input's row `y` into `samples_`.
  template <typename Input>
  void Gather(const Input* input, const Tile& tile, int64_t y, Range x) {
    const int64_t width = tile.inner.size();
    samples_.resize(x.size() * width + kAccumulateSlack);
    const int64_t row = Extend(y, g_.y.length, g_.boundary);
    if (row == kOutside) return std::fill(samples_.begin(), samples_.end(), T{0});

    const Input* source = input + g_.InputRow(tile.group, row, tile.mid) + tile.inner.begin;
    for (int64_t position = x.begin, run = 1; position < x.end; position += run) {
      const int64_t from = Extend(position, g_.x.length, g_.boundary);
      const bool contiguous = from != kOutside && from == position && width == g_.inner;
      run = contiguous ? std::min(x.end, g_.x.length) - position : 1;
      T* to = &samples_[(position - x.begin) * width];
      if (from == kOutside) {
        std::fill_n(to, width, T{0});
      } else {
        std::copy_n(source + from * g_.inner, run * width, to);
      }
    }
  }

  const Geometry& g_;
  const KernelArgs& args_;
  const View& input_;
  const T* mask_;
  T* output_;
  int64_t chains_ = 0;
  std::array<T, kChainLength<T>> weights_;
  std::vector<T> samples_;
  std::vector<T> sums_;
  std::vector<Total<T>> totals_;
};

// Splits a launch into tiles, numbered from 0.
class Tiling {
 public:
  Tiling(const Geometry& geometry, Range middle, Range inner)
      : g_(geometry),
        middle_(middle),
        inner_(inner),
        // A tile has one mask.
        width_(g_.channels > 1 && g_.channel_stride < g_.inner
                   ? 1
                   : std::min(inner.size(), kMaxTileChannels)),
        length_(std::min(g_.x.window.size(), kTileElements / width_)),
        across_(CeilDiv(inner.size(), width_)),
        along_(CeilDiv(g_.x.window.size(), length_)) {}

  int64_t count() const {
    return g_.groups.size() * g_.y.window.size() * middle_.size() * along_ * across_;
  }

  // Enough tiles to be worth waking a thread for.
  int64_t grain() const {
    return CeilDiv(CpuContext::kGrain * 8,
                   width_ * length_ * std::min(g_.x.taps * g_.y.taps, CpuContext::kGrain));
  }

  Tile At(int64_t index) const {
    const auto next = [&](int64_t size) { return std::exchange(index, index / size) % size; };
    const int64_t inner = inner_.begin + next(across_) * width_;
    const int64_t x = g_.x.window.begin + next(along_) * length_;
    const int64_t mid = middle_.begin + next(middle_.size());
    const int64_t row = g_.y.window.begin + next(g_.y.window.size());
    return {.group = g_.groups.begin + index,
            .row = row,
            .mid = mid,
            .x = {x, std::min(x + length_, g_.x.window.end)},
            .inner = {inner, std::min(inner + width_, inner_.end)}};
  }

 private:
  const Geometry& g_;
  Range middle_;
  Range inner_;
  int64_t width_;
  int64_t length_;
  int64_t across_;
  int64_t along_;
};

}  // namespace

void ConvolveDirect(const CpuContext& cpu, const Geometry& geometry, Range middle, Range inner,
                    const KernelArgs& args) {
  const Tiling tiling(geometry, middle, inner);
  DispatchConvolved(args.results[0].spec.dtype, [&]<typename T>() {
    cpu.pool.ParallelFor(tiling.count(), tiling.grain(), [&](int64_t begin, int64_t end) {
      if (!args.Proceed().ok()) return;
      TileConvolver<T> convolver(geometry, args);
      for (int64_t index = begin; index < end; ++index) {
        if (!convolver.Compute(tiling.At(index))) return;
      }
    });
  });
}

}  // namespace gpulane
