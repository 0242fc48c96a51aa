// Chooses among the CPU's convolution algorithms.
#include <algorithm>
#include <cmath>
#include <vector>

#include "base/quote.h"
#include "base/status_macros.h"
#include "gpu/device/cpu/context.h"
#include "gpu/ops/convolve/cpu/algorithms.h"
#include "gpu/ops/convolve/overlap_save.h"
#include "gpu/ops/convolve/separable.h"

namespace gpulane {
namespace {

constexpr std::string_view kDirect = "direct";
constexpr std::string_view kSeparable = "separable";
constexpr std::string_view kFft = "fft";

// Times are in bytes of multiply-adds. These are of one stage of a transform for an element, and of
// gathering a row's worth of samples for an output. With AVX2, "direct" and "fft" meet near 100
// taps in float32.
constexpr double kButterflyTime = 15;
constexpr double kGatherTime = 40;
// Of an element that goes to memory between two passes.
constexpr double kBetweenTime = 100;

struct Offer {
  Method method;
  double time;
};

double DirectTime(const Geometry& g, DType dtype) {
  return g.Products() * (SizeOf(dtype) + kGatherTime / static_cast<double>(g.x.taps));
}

absl::StatusOr<Offer> OfferSeparable(const Geometry& g, Operands operands) {
  RETURN_IF_ERROR(CheckMayRound(operands[0], operands[1]));
  RETURN_IF_ERROR(Factorize(g, operands[1]).status());
  const DType dtype = operands[1].spec.dtype;
  const Passes passes(g);
  return Offer{{kSeparable, CostOfSeparable(g), passes.between * SizeOf(dtype)},
               DirectTime(passes.down, dtype) + DirectTime(passes.across, dtype) +
                   kBetweenTime * static_cast<double>(passes.between)};
}

absl::StatusOr<Offer> OfferFft(const CpuContext& cpu, const Geometry& g, Operands operands) {
  RETURN_IF_ERROR(CheckMayRound(operands[0], operands[1]));
  const OverlapSave blocks(g);
  if (!blocks.Fits()) return TooLargeForFft();
  const auto size = static_cast<double>(blocks.size());
  // Masks take turns, so each has only as many cores as it has pairs. "direct" has one for each
  // tile.
  const int64_t cores =
      std::clamp<int64_t>(g.planes() * g.y.outputs * g.x.outputs / 2048, 1, cpu.pool.threads());
  const auto transforms =
      static_cast<double>(g.channels * cores * (1 + CeilDiv(blocks.pairs_per_channel(), cores)));
  // A block of one among many interleaved channels takes a cache line for each element.
  const double stages = std::log2(size) + (g.inner > 8 ? 24 : 0);
  const DType dtype = operands[1].spec.dtype;
  const bool small = g.y.taps * g.x.taps < kMinAutoFftTaps;
  return Offer{{kFft, CostOfFft(g), FftScratchBytes(cpu, g, dtype), /*whole=*/true, /*granule=*/1,
                FftPreparedBytes(g, dtype)},
               small ? HUGE_VAL : transforms * size * stages * kButterflyTime * SizeOf(dtype)};
}

void ConvolveAll(const CpuContext& cpu, const Geometry& g, const KernelArgs& args) {
  ConvolveDirect(cpu, g, {0, g.middle}, {0, g.inner}, args);
}

template <typename T>
absl::Status ConvolveSeparable(const CpuContext& cpu, const Geometry& g, const KernelArgs& args) {
  ASSIGN_OR_RETURN(const Factors factors, Factorize(g, args.operands[1]));
  std::vector<T> down(factors.down.begin(), factors.down.end());
  std::vector<T> across(factors.across.begin(), factors.across.end());
  const Passes passes(g);
  KernelArgs first = args;
  first.operands[1].data = down.data();
  first.results[0].data = args.scratch;
  if (passes.between > 0) ConvolveAll(cpu, passes.down, first);
  KernelArgs second = args;
  second.operands[0] = first.results[0];
  second.operands[1].data = across.data();
  ConvolveAll(cpu, passes.across, second);
  return args.Proceed();
}

}  // namespace

absl::StatusOr<Method> Convolve::Choose(const CpuContext& cpu, Operands operands) const {
  ASSIGN_OR_RETURN(const auto resolved, Resolve(*this, operands[0].spec, operands[1].spec));
  const Geometry& g = resolved.geometry;
  const Method direct{kDirect, CostOfDirect(g)};
  if (algorithm == kDirect) return direct;
  if (algorithm.empty()) {
    Offer best{direct, DirectTime(g, operands[1].spec.dtype)};
    for (const auto& offer : {OfferSeparable(g, operands), OfferFft(cpu, g, operands)}) {
      if (offer.ok() && offer->time < best.time) best = *offer;
    }
    return best.method;
  }
  if (algorithm != kSeparable && algorithm != kFft) {
    return InvalidArgument("algorithm is ", Quote(algorithm),
                           " but the CPU device has auto, direct, separable and fft");
  }
  const auto offer = algorithm == kFft ? OfferFft(cpu, g, operands) : OfferSeparable(g, operands);
  if (!offer.ok()) return InvalidArgument("algorithm ", algorithm, " ", offer.status().message());
  return offer->method;
}

absl::Status Convolve::Run(const CpuContext& cpu, const KernelArgs& args) const {
  ASSIGN_OR_RETURN(const Geometry g, GeometryOf(*this, args));
  if (args.method.algorithm == kSeparable) {
    const bool single = args.results[0].spec.dtype == DType::kFloat32;
    return (single ? ConvolveSeparable<float> : ConvolveSeparable<double>)(cpu, g, args);
  }
  (args.method.algorithm == kFft ? ConvolveByFft : ConvolveAll)(cpu, g, args);
  return args.Proceed();
}

}  // namespace gpulane
