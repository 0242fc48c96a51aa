// Chooses among the CPU's convolution algorithms.
#include <cmath>

#include "base/quote.h"
#include "base/status_macros.h"
#include "gpu/ops/convolve/cpu_algorithms.h"
#include "gpu/ops/convolve/overlap_save.h"

namespace gpulane {
namespace {

constexpr std::string_view kDirect = "direct";
constexpr std::string_view kFft = "fft";

// One stage of a transform, for one element, takes as long as this many bytes of multiply-adds.
// With AVX2 the two algorithms meet near 700 taps in float32.
constexpr double kStageCost = 400;

bool FftIsQuicker(const Geometry& g, DType dtype) {
  const OverlapSave blocks(g);
  const auto size = static_cast<double>(blocks.size());
  const auto transforms = static_cast<double>(blocks.pairs() + g.channels);
  return transforms * size * std::log2(size) * kStageCost < g.Products() * SizeOf(dtype);
}

}  // namespace

absl::StatusOr<Method> Convolve::Choose(const CpuContext& cpu, Operands operands) const {
  if (algorithm == kDirect) return Method{kDirect};
  if (!algorithm.empty() && algorithm != kFft) {
    return InvalidArgument("algorithm is ", Quote(algorithm),
                           " but the CPU device has auto, direct and fft");
  }
  ASSIGN_OR_RETURN(const auto resolved, Resolve(*this, operands[0].spec, operands[1].spec));
  const Geometry& g = resolved.geometry;
  const DType dtype = operands[0].spec.dtype;
  const absl::Status fits = CheckOverlapSave(g, operands);
  if (algorithm.empty() && !(fits.ok() && FftIsQuicker(g, dtype))) return Method{kDirect};
  if (!fits.ok()) return InvalidArgument("algorithm fft ", fits.message());
  return Method{kFft, FftScratchBytes(cpu, g, dtype), /*whole=*/true};
}

absl::Status Convolve::Run(const CpuContext& cpu, const Call& call) const {
  ASSIGN_OR_RETURN(const Geometry g, GeometryOf(*this, call));
  call.method.algorithm == kFft ? ConvolveByFft(cpu, g, call)
                                : ConvolveDirect(cpu, g, {0, g.middle}, {0, g.inner}, call);
  return absl::OkStatus();
}

}  // namespace gpulane
