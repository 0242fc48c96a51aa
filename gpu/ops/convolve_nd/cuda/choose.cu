#include "base/quote.h"
#include "gpu/ops/convolve_nd/by_fft.h"
#include "gpu/ops/convolve_nd/cuda/kernels.cuh"

namespace gpulane {
namespace {

// Of transforms of the whole array or of its planes, against each of the direct sums.
constexpr by_fft::Price kWholeAgainstTiles = {400, 1 << 21};
constexpr by_fft::Price kPlanesAgainstTiles = {25, 1 << 23};
constexpr by_fft::Price kPlanesAgainstRegisters = {220, 1 << 23};

// From here, the transforms of complex rows are quicker than a sum from tiles.
constexpr int64_t kLeastTapsForRows = 16;
constexpr int64_t kLeastLengthForRows = 2048;

Method Basic(const Stencil& stencil) {
  return {"basic", Cost::Arithmetic(stencil.WorkOfDirectSums())};
}

absl::StatusOr<Method> Named(std::string_view name, absl::StatusOr<Method> offer) {
  if (offer.ok()) return offer;
  return InvalidArgument("algorithm ", name, " ", offer.status().message());
}

}  // namespace

absl::StatusOr<Method> ConvolveNd::Choose(const CudaContext& cuda, Operands operands) const {
  ASSIGN_OR_RETURN(const Stencil stencil, Stencil::Of(*this, operands[0], operands[1]));
  const std::optional<double> planes = SamplesOfPlanes(cuda, stencil);
  const auto fft = [&]() -> absl::StatusOr<Method> {
    if (absl::StatusOr<Method> rows = OfferComplexRows(stencil); rows.ok()) return rows;
    if (!planes) return by_fft::MethodFor(cuda, *this, stencil, operands);
    return by_fft::MethodFor(cuda, *this, stencil, operands, 4 * *planes, RunPlanes);
  };
  const std::string& name = how.algorithm;
  if (name == "basic") return Basic(stencil);
  if (name == "tiled") return Named(name, OfferStencilTiles(cuda, stencil));
  if (name == "register") return Named(name, OfferVolumes(cuda, stencil));
  if (name == "fft") return fft();
  const bool any = name.empty();
  if (!any && name != "direct")
    return InvalidArgument(
        "algorithm is ", Quote(name),
        " but for this mask the CUDA device has auto, basic, tiled, register, direct and fft");

  const auto planes_beat = [&](by_fft::Price price) {
    return any && planes && by_fft::PaddedCount(stencil, operands).ok() &&
           stencil.Products() > price.Of(*planes);
  };
  if (absl::StatusOr<Method> volumes = OfferVolumes(cuda, stencil); volumes.ok())
    return planes_beat(kPlanesAgainstRegisters) ? fft() : volumes;
  const WindowAxis rows = stencil.window().last();
  if (any && OfferComplexRows(stencil).ok() && rows.taps >= kLeastTapsForRows &&
      rows.outputs >= kLeastLengthForRows)
    return fft();
  absl::StatusOr<Method> tiles = OfferStencilTiles(cuda, stencil);
  const by_fft::Price whole = {kWholeAgainstTiles.products,
                               tiles.ok() ? kWholeAgainstTiles.overhead : 0};
  if (planes_beat(kPlanesAgainstTiles) || (any && by_fft::Pays(stencil, operands, whole)))
    return fft();
  return tiles.ok() ? tiles : Basic(stencil);
}

absl::Status ConvolveNd::Run(const CudaContext& cuda, const KernelArgs& args) const {
  ASSIGN_OR_RETURN(const Stencil stencil, Stencil::Of(*this, args.operands[0], args.operands[1]));
  if (args.method.algorithm == "basic") return ConvolveEach(cuda, stencil, args);
  if (args.method.algorithm == "tiled") return RunStencilTiles(cuda, stencil, args);
  if (args.method.algorithm == "register") return RunVolumes(cuda, stencil, args);
  if (OfferComplexRows(stencil).ok()) return RunComplexRows(cuda, stencil, args);
  Stages stages(cuda, args);
  return (SamplesOfPlanes(cuda, stencil) ? RunPlanes : by_fft::Run<CudaContext>)(stages, stencil,
                                                                                 args);
}

}  // namespace gpulane
