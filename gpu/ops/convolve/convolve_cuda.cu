// Chooses among the CUDA convolution algorithms.
#include <vector>

#include "base/quote.h"
#include "gpu/ops/convolve/kernels.cuh"

namespace gpulane {
namespace {

constexpr std::string_view kBasic = "basic";
constexpr std::string_view kRegister = "register";

// With a mask for each channel, the register kernels take a launch for each.
constexpr int64_t kMaxRegisterMasks = 32;

// OK, or what the register kernels would need.
absl::Status CheckRegister(const Geometry& g, DType dtype) {
  if (dtype != DType::kFloat32) {
    return InvalidArgument("needs float32, but this convolution is in ", NameOf(dtype));
  }
  if (!g.two_dimensional && g.x.taps > kMaxRegisterTaps1d) {
    return InvalidArgument("takes up to ", kMaxRegisterTaps1d, " taps, but the mask has ",
                           g.x.taps);
  }
  if (g.two_dimensional && std::max(g.x.taps, g.y.taps) > kMaxRegisterTaps2d) {
    return InvalidArgument("takes up to ", kMaxRegisterTaps2d, " x ", kMaxRegisterTaps2d,
                           " taps, but the mask has ", g.y.taps, " x ", g.x.taps);
  }
  if (g.channels > 1 &&
      (g.channels != g.inner || g.channel_stride != 1 || g.channels > kMaxRegisterMasks)) {
    return InvalidArgument("takes a mask for each channel only for up to ", kMaxRegisterMasks,
                           " channels that are the one axis after the convolved ones");
  }
  // More than the blocks of any launch: a tile has at least 16 x 64 outputs of one channel.
  if (g.outer * g.middle * g.inner * CeilDiv(g.y.outputs, 16) * CeilDiv(g.x.outputs, 64) >
      kMaxBlocks) {
    return InvalidArgument("takes fewer than 2^31 tiles, and this batch has more");
  }
  return absl::OkStatus();
}

absl::Status RunRegister(const CudaContext& cuda, const Geometry& g, const Call& call) {
  const View& mask = call.operands[1];
  const auto* taps = static_cast<const float*>(mask.constant);
  std::vector<float> fetched;
  if (taps == nullptr) {
    // The mask was streamed or computed, and a kernel parameter has to come from the host.
    fetched.resize(mask.spec.count());
    RETURN_IF_ERROR(ReadBack(cuda, mask.as<float>(), std::span(fetched)));
    taps = fetched.data();
  }
  for (int64_t channel = 0; channel < g.channels; ++channel) {
    const RegisterArrays arrays{.input = call.operands[0].as<float>() + channel,
                                .output = call.results[0].as<float>() + channel,
                                .mask = taps + g.mask_first + channel,
                                .channels = g.channels > 1 ? 1 : g.inner};
    RETURN_IF_ERROR((g.two_dimensional ? ConvolveRegister2d : ConvolveRegister1d)(cuda, g, arrays));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Method> Convolve::Choose(const CudaContext&, Operands operands) const {
  if (algorithm == kBasic) return Method{kBasic};
  if (!algorithm.empty() && algorithm != kRegister) {
    return InvalidArgument("algorithm is ", Quote(algorithm),
                           " but the CUDA device has auto, basic and register");
  }
  ASSIGN_OR_RETURN(const auto resolved, Resolve(*this, operands[0].spec, operands[1].spec));
  const absl::Status fits = CheckRegister(resolved.geometry, operands[0].spec.dtype);
  if (fits.ok()) return Method{kRegister};
  if (algorithm.empty()) return Method{kBasic};
  return InvalidArgument("algorithm register ", fits.message());
}

absl::Status Convolve::Run(const CudaContext& cuda, const Call& call) const {
  ASSIGN_OR_RETURN(const Geometry geometry, GeometryOf(*this, call));
  return (call.method.algorithm == kRegister ? RunRegister : ConvolveBasic)(cuda, geometry, call);
}

}  // namespace gpulane
