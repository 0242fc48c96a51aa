#include <algorithm>
#include <vector>

#include "base/quote.h"
#include "gpu/device/cpu/each_index.h"
#include "gpu/device/cpu/workers.h"
#include "gpu/ops/convolve_nd/by_fft.h"
#include "gpu/ops/window/cpu_tile.h"

namespace gpulane {
namespace {

constexpr int64_t kTileBytes = 128 << 10;
constexpr int64_t kMaxTileSize = 1 << 24;

// So many vectors of outputs share the loading of each weight.
constexpr int kVectors = 4;
constexpr int kStepBytes = kVectors * sizeof(Vector<uint8_t>);

constexpr by_fft::Price kFftPrice = {400, 1 << 12};

std::optional<Tiling> TilingFor(const Stencil& stencil) {
  if (stencil.axes.channel_axis) return std::nullopt;
  const Window window = stencil.window(Window::kMaxSpacing);
  const int size = SizeOf(stencil.input.dtype);
  const int64_t most =
      std::clamp(8 * window.taps() * window.last().spacing, kTileBytes / size, kMaxTileSize);
  return Tiling::Largest(window, 2 * kStepBytes / size,
                         [&](const Tiling& tried) { return tried.size() <= most; });
}

Workers WorkersFor(const CpuContext& cpu, const Stencil& stencil, const Tiling& tiling) {
  return {cpu, tiling.count(), int64_t{tiling.size()} * SizeOf(stencil.input.dtype) + kStepBytes};
}

// A complex convolution is two real ones of the samples' parts, by the two parts of the weights.
template <typename T>
class TileSums {
 public:
  using Real = RealOf<T>;
  static constexpr int kParts = kIsComplex<T> ? 2 : 1;
  static constexpr int kStep = kStepBytes / sizeof(T);

  TileSums(const Tiling& tiling, const StencilArrays<T>& arrays) {
    const WindowAxis& last = tiling.window().last();
    for (int row = 0; row < tiling.window().taps() / last.taps; ++row) {
      const auto [place, first] = tiling.TapRowAt(row);
      for (int tap = 0; tap < last.taps; ++tap) {
        const T weight = arrays.mask[first + tap * last.mask_stride];
        if (!arrays.Skips(weight))
          taps_.push_back({place + tap * static_cast<int>(last.spacing), weight});
      }
    }
  }

  // Computes kStep outputs, and stores `count` of them.
  void Compute(const T* samples, int64_t count, T* outputs) const {
    Total<Real> totals[kParts][kStep * kParts] = {};
    for (size_t done = 0; done < taps_.size(); done += kChainLength<Real>) {
      Vector<Real> sums[kParts][kVectors] = {};
      for (size_t i = done; i < std::min(done + kChainLength<Real>, taps_.size()); ++i) {
        const auto* const first = reinterpret_cast<const Real*>(samples + taps_[i].distance);
        const auto* const weight = reinterpret_cast<const Real*>(&taps_[i].weight);
#pragma GCC unroll 8
        for (int k = 0; k < kParts * kVectors; ++k)
          sums[k / kVectors][k % kVectors] +=
              weight[k / kVectors] * LoadVector(first + k % kVectors * kLanes<Real>);
      }
      Real lanes[kParts][kStep * kParts];
#pragma GCC unroll 8
      for (int k = 0; k < kParts * kVectors; ++k)
        StoreVector(lanes[k / kVectors] + k % kVectors * kLanes<Real>,
                    sums[k / kVectors][k % kVectors]);
      for (int part = 0; part < kParts; ++part) {
        for (int i = 0; i < kStep * kParts; ++i) totals[part][i] += lanes[part][i];
      }
    }
    T results[kStep];
    for (int i = 0; i < kStep; ++i) {
      if constexpr (kIsComplex<T>) {
        results[i] = {static_cast<Real>(totals[0][2 * i] - totals[1][2 * i + 1]),
                      static_cast<Real>(totals[0][2 * i + 1] + totals[1][2 * i])};
      } else {
        results[i] = static_cast<T>(totals[0][i]);
      }
    }
    std::copy_n(results, std::min<int64_t>(count, kStep), outputs);
  }

 private:
  struct Tap {
    int distance;
    T weight;
  };

  std::vector<Tap> taps_;
};

template <typename T>
absl::Status ConvolveTiles(const CpuContext& cpu, const Stencil& stencil, const Tiling& tiling,
                           const KernelArgs& args) {
  const StencilArrays<T> arrays(stencil, args);
  const TileSums<T> sums(tiling, arrays);
  const bool long_rows = tiling.window().taps() > 1 << 12;
  return WorkersFor(cpu, stencil, tiling)
      .Run(args.scratch, args.meter, [&](int64_t index, void* memory) {
        T* const tile = static_cast<T*>(memory);
        LoadTile(tiling, index, arrays.input, arrays.outside, tile,
                 [](T sample) { return sample; });
        std::fill_n(tile + tiling.size(), sums.kStep, T{});
        ForEachOutputRow(tiling, index, [&](int place, int64_t offset, int64_t count) {
          for (int64_t done = 0; done < count && (!long_rows || args.Proceed().ok());
               done += sums.kStep)
            sums.Compute(tile + place + done, count - done, arrays.output + offset + done);
        });
      });
}

}  // namespace

absl::StatusOr<Method> ConvolveNd::Choose(const CpuContext& cpu, Operands operands) const {
  ASSIGN_OR_RETURN(const Stencil stencil, Stencil::Of(*this, operands[0], operands[1]));
  if (how.algorithm == "fft" ||
      (how.algorithm.empty() && by_fft::Pays(stencil, operands, kFftPrice)))
    return by_fft::MethodFor(cpu, *this, stencil, operands);
  if (!how.algorithm.empty() && how.algorithm != "direct")
    return InvalidArgument("algorithm is ", Quote(how.algorithm),
                           " but for this mask the CPU device has auto, direct and fft");
  const std::optional<Tiling> tiling = TilingFor(stencil);
  if (!tiling) return Method{"direct", Cost::Arithmetic(stencil.WorkOfDirectSums())};
  return Method{.algorithm = "direct",
                .cost = Cost::Arithmetic(stencil.Products()),
                .scratch_bytes = WorkersFor(cpu, stencil, *tiling).scratch_bytes(),
                .granule = tiling->granule()};
}

absl::Status ConvolveNd::Run(const CpuContext& cpu, const KernelArgs& args) const {
  ASSIGN_OR_RETURN(const Stencil stencil, Stencil::Of(*this, args.operands[0], args.operands[1]));
  if (args.method.algorithm == "fft") {
    Stages stages(cpu, args);
    return by_fft::Run(stages, stencil, args);
  }
  const std::optional<Tiling> whole = TilingFor(stencil);
  if (!whole) return ConvolveEach(cpu, stencil, args);
  const Tiling tiling = whole->For(whole->window().Restricted(args.part));
  return DispatchStencil(stencil.input.dtype, [&]<typename T>() {
    return ConvolveTiles<T>(cpu, stencil, tiling, args);
  });
}

}  // namespace gpulane
