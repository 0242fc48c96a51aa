// Chooses among the CUDA convolution algorithms.
#include <vector>

#include "base/quote.h"
#include "gpu/device/cuda/cufft.h"
#include "gpu/ops/convolve/kernels.cuh"
#include "gpu/ops/convolve/overlap_save.h"

namespace gpulane {
namespace {

// With a mask for each channel, the register kernels take a launch for each.
constexpr int64_t kMaxRegisterMasks = 32;

// Times on an H100, in picoseconds: a product of "tiled", an element of a pair of blocks, and the
// launches for one mask.
constexpr double kDirectProductTime = 0.25;
constexpr double kFftElementTime = 30;
constexpr double kFftChannelTime = 4e7;

// What an algorithm is asked to serve.
struct Request {
  const CudaContext& cuda;
  const Geometry& g;
  Operands operands;

  DType dtype() const { return operands[0].spec.dtype; }
};

// Each of these is OK, or says what its algorithm would need.

absl::Status CheckNothing(const Request&) { return absl::OkStatus(); }

absl::Status CheckBlocks(int64_t blocks) {
  if (blocks <= kMaxBlocks) return absl::OkStatus();
  return InvalidArgument("takes fewer than 2^31 tiles, and this batch has more");
}

absl::Status CheckSweep(const Request& request) { return CheckBlocks(SweepBlocks(request.g)); }

absl::Status CheckTexture(const Request& request) {
  if (!request.g.two_dimensional) return InvalidArgument("needs a 2-D mask");
  ASSIGN_OR_RETURN(const int64_t most, MaxTextureElements());
  if (const int64_t count = request.operands[0].spec.count(); count > most) {
    return InvalidArgument("takes up to ", most, " elements on this GPU, but the input has ",
                           count);
  }
  return CheckSweep(request);
}

absl::Status CheckFft(const Request& request) {
  if (const absl::Status& loaded = request.cuda.cufft->status(); !loaded.ok()) {
    return InvalidArgument("needs cuFFT, which the daemon could not load (see GPULANE_CUFFT): ",
                           loaded.message());
  }
  return CheckOverlapSave(request.g, request.operands);
}

absl::Status CheckRegister(const Request& request) {
  const Geometry& g = request.g;
  if (!IsFloat(request.dtype())) {
    return InvalidArgument("needs floats, but this convolution is in ", NameOf(request.dtype()));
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
  // More than the blocks of any launch: a tile has at least 8 x 32 outputs of one channel.
  return CheckBlocks(g.planes() * CeilDiv(g.y.outputs, 8) * CeilDiv(g.x.outputs, 32));
}

template <typename T>
absl::Status RunRegisterAs(const CudaContext& cuda, const Geometry& g, const Call& call) {
  const View& mask = call.operands[1];
  const auto* taps = static_cast<const T*>(mask.constant);
  std::vector<T> fetched;
  if (taps == nullptr) {
    // The mask was streamed or computed, and a kernel parameter has to come from the host.
    fetched.resize(mask.spec.count());
    RETURN_IF_ERROR(ReadBack(cuda, mask.as<T>(), std::span(fetched)));
    taps = fetched.data();
  }
  for (int64_t channel = 0; channel < g.channels; ++channel) {
    const RegisterArrays<T> arrays{.input = call.operands[0].as<T>() + channel,
                                   .output = call.results[0].as<T>() + channel,
                                   .mask = taps + g.mask_first + channel,
                                   .channels = g.channels > 1 ? 1 : g.inner};
    RETURN_IF_ERROR(
        (g.two_dimensional ? ConvolveRegister2d<T> : ConvolveRegister1d<T>)(cuda, g, arrays));
  }
  return absl::OkStatus();
}

absl::Status RunRegister(const CudaContext& cuda, const Geometry& g, const Call& call) {
  const bool single = call.results[0].spec.dtype == DType::kFloat32;
  return (single ? RunRegisterAs<float> : RunRegisterAs<double>)(cuda, g, call);
}

struct Algorithm {
  std::string_view name;
  absl::Status (*check)(const Request&);
  absl::Status (*run)(const CudaContext&, const Geometry&, const Call&);
  bool whole = false;
};

constexpr Algorithm kBasic{"basic", CheckNothing, ConvolveBasic};
constexpr Algorithm kTiled{"tiled", CheckSweep, ConvolveTiled};
constexpr Algorithm kCached{"cached", CheckSweep, ConvolveCached};
constexpr Algorithm kTexture{"texture", CheckTexture, ConvolveTexture, /*whole=*/true};
constexpr Algorithm kRegister{"register", CheckRegister, RunRegister};
constexpr Algorithm kFft{"fft", CheckFft, ConvolveByFft, /*whole=*/true};

absl::StatusOr<const Algorithm*> Named(std::string_view name) {
  for (const Algorithm* each : {&kBasic, &kTiled, &kCached, &kTexture, &kRegister, &kFft}) {
    if (each->name == name) return each;
  }
  return InvalidArgument("algorithm is ", Quote(name),
                         " but the CUDA device has auto, basic, tiled, cached, texture, register "
                         "and fft");
}

const Algorithm& Fastest(const Request& request) {
  const Geometry& g = request.g;
  if (CheckRegister(request).ok()) return kRegister;
  if (CheckFft(request).ok()) {
    const OverlapSave blocks(g);
    const double time = kFftElementTime * static_cast<double>(blocks.pairs()) * blocks.size() +
                        kFftChannelTime * g.channels;
    if (time < kDirectProductTime * g.Products()) return kFft;
  }
  // Small planes would leave most of each tile idle.
  const bool fills_tiles = g.y.outputs * g.x.outputs >= 256 && g.x.outputs >= 8;
  return fills_tiles && CheckSweep(request).ok() ? kTiled : kBasic;
}

}  // namespace

absl::StatusOr<Method> Convolve::Choose(const CudaContext& cuda, Operands operands) const {
  ASSIGN_OR_RETURN(const auto resolved, Resolve(*this, operands[0].spec, operands[1].spec));
  const Request request{cuda, resolved.geometry, operands};
  ASSIGN_OR_RETURN(const Algorithm* chosen, algorithm.empty() ? &Fastest(request) : Named(algorithm));
  if (const absl::Status fits = chosen->check(request); !fits.ok()) {
    return absl::IsInvalidArgument(fits)
               ? InvalidArgument("algorithm ", chosen->name, " ", fits.message())
               : fits;
  }
  return Method{chosen->name, chosen == &kFft ? FftScratchBytes(request.g, request.dtype()) : 0,
                chosen->whole};
}

absl::Status Convolve::Run(const CudaContext& cuda, const Call& call) const {
  ASSIGN_OR_RETURN(const Geometry geometry, GeometryOf(*this, call));
  ASSIGN_OR_RETURN(const Algorithm* chosen, Named(call.method.algorithm));
  return chosen->run(cuda, geometry, call);
}

}  // namespace gpulane
