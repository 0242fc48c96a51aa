#include "gpu/ops/convolve_integers/convolve_integers.h"

#include "gpu/ops/convolve/overlap_save.h"
#include "gpu/ops/convolve_nd/stencil.h"

namespace gpulane {
namespace {

// From so many taps, the transforms and the passes around them are quicker than direct sums. Over
// more than two axes, they take the whole array.
constexpr int64_t kLeastTaps = 192;
constexpr int64_t kLeastTapsOfVolumes = 512;

}  // namespace

std::optional<IntegerConvolution> ConvolveIntegers::BoundFor(Operands operands) const {
  if (operands[0].spec.dtype != DType::kInt64 || operands[0].spec.count() == 0) return std::nullopt;
  if (const Convolve* const plain = op.As<Convolve>()) {
    const auto resolved = Resolve(*plain, operands[0].spec, operands[1].spec);
    if (!resolved.ok()) return std::nullopt;
    const Geometry& g = resolved->geometry;
    if (g.y.taps * g.x.taps < kLeastTaps) return std::nullopt;
    return IntegerConvolution{.transformed = OverlapSave::MostInTransform(g)};
  }
  const absl::StatusOr<Stencil> stencil =
      Stencil::Of(*op.As<ConvolveNd>(), operands[0], operands[1]);
  if (!stencil.ok() || stencil->window().taps() < kLeastTapsOfVolumes) return std::nullopt;
  return IntegerConvolution{.transformed = stencil->MostInTransform()};
}

}  // namespace gpulane
