// Chooses among the CUDA convolution algorithms.
#include <limits>
#include <optional>

#include "base/byte_size.h"
#include "base/quote.h"
#include "gpu/device/cuda/map.cuh"
#include "gpu/ops/convolve/cuda/gpu_times.h"
#include "gpu/ops/convolve/cuda/kernels.cuh"
#include "gpu/ops/convolve/separable.h"

namespace gpulane {
namespace {

// With a mask for each channel, the register kernels take a launch for each.
constexpr int64_t kMaxRegisterMasks = 32;

// The fused kernel may transform every mask for each launch, which up to here is one wave of
// blocks.
constexpr int64_t kMaxPiecewiseMasks = 128;

// The time of an algorithm that is there only to be compared.
constexpr double kNever = std::numeric_limits<double>::infinity();

// What an algorithm is asked to serve.
struct Request {
  const CudaContext& cuda;
  const Geometry& g;
  const Operand& input;
  const Operand& mask;

  DType dtype() const { return mask.spec.dtype; }
  Pace pace() const { return {dtype(), cuda.float64_slowness}; }
};

// How it would do so.
struct Offer {
  double time = kNever;
  int64_t scratch_bytes = 0;
  bool whole = false;
  int64_t granule = 1;
  int64_t prepared_bytes = 0;
  bool race_safe = true;
};

absl::Status CheckBlocks(int64_t blocks) {
  if (blocks <= kMaxBlocks) return absl::OkStatus();
  return InvalidArgument("takes fewer than 2^31 tiles, and this batch has more");
}

// Only the tuned kernels read bytes. For the others, floats are put at the front of the scratch.
int64_t WidenedBytes(const Operand& input) {
  return input.spec.dtype == DType::kUint8 ? RoundUp(input.spec.count() * sizeof(float), 256) : 0;
}

Offer Widening(const Request& request, Offer offer) {
  offer.scratch_bytes += WidenedBytes(request.input);
  offer.whole |= WidenedBytes(request.input) > 0;
  return offer;
}

struct ToFloat {
  __device__ float operator()(uint8_t value) const { return value; }
};

absl::StatusOr<KernelArgs> Widen(const CudaContext& cuda, const KernelArgs& args) {
  const View& bytes = args.operands[0];
  if (bytes.spec.dtype != DType::kUint8) return args;
  KernelArgs wide = args;
  wide.operands[0].spec.dtype = DType::kFloat32;
  wide.operands[0].data = args.scratch;
  wide.scratch = static_cast<char*>(args.scratch) + WidenedBytes(bytes);
  RETURN_IF_ERROR(Map(cuda, bytes.as<const uint8_t>(), wide.operands[0].as<float>(),
                      {0, bytes.spec.count()}, ToFloat()));
  return wide;
}

using Runner = absl::Status (*)(const CudaContext&, const Geometry&, const KernelArgs&);

template <Runner kRun>
absl::Status Widened(const CudaContext& cuda, const Geometry& g, const KernelArgs& args) {
  ASSIGN_OR_RETURN(const KernelArgs wide, Widen(cuda, args));
  return kRun(cuda, g, wide);
}

// Each of these makes an offer, or says what its algorithm would need.

absl::StatusOr<Offer> OfferBasic(const Request& request) {
  return Widening(request, {BasicTime(request.g, request.pace())});
}

absl::StatusOr<Offer> OfferCached(const Request& request) {
  RETURN_IF_ERROR(CheckBlocks(SweepBlocks(request.g)));
  return Widening(request, {});
}

absl::StatusOr<Offer> OfferTiled(const Request& request) {
  RETURN_IF_ERROR(CheckBlocks(SweepBlocks(request.g)));
  return Widening(request, {TiledTime(request.g, request.pace())});
}

absl::StatusOr<Offer> OfferTexture(const Request& request) {
  if (!request.g.two_dimensional) return InvalidArgument("needs a 2-D mask");
  ASSIGN_OR_RETURN(const int64_t most, MaxTextureElements(request.dtype()));
  if (const int64_t count = request.input.spec.count(); count > most) {
    return InvalidArgument("takes up to ", most, " elements on this GPU, but the input has ",
                           count);
  }
  RETURN_IF_ERROR(CheckBlocks(SweepBlocks(request.g)));
  return Widening(request, {.whole = true});
}

absl::StatusOr<Offer> OfferRegister(const Request& request) {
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
  // More than the blocks of any launch: a tile has at least 8 x 16 outputs of one channel.
  RETURN_IF_ERROR(CheckBlocks(g.planes() * CeilDiv(g.y.outputs, 8) * CeilDiv(g.x.outputs, 16)));
  return Offer{RegisterTime(g, request.pace())};
}

absl::StatusOr<Offer> OfferSeparable(const Request& request) {
  RETURN_IF_ERROR(CheckMayRound(request.input, request.mask));
  RETURN_IF_ERROR(Factorize(request.g, request.mask).status());
  const Passes passes(request.g);
  for (const Geometry* pass : {&passes.down, &passes.across}) {
    RETURN_IF_ERROR(OfferRegister({request.cuda, *pass, request.input, request.mask}).status());
  }
  return Offer{SeparableTime(request.g, request.pace()), passes.between * SizeOf(request.dtype())};
}

absl::StatusOr<FftChoice> ChooseFft(const CudaContext& cuda, const Geometry& g, DType dtype) {
  const std::optional<FftChoice> choice =
      QuickestFft(g, {dtype, cuda.float64_slowness}, cuda.max_shared_bytes);
  if (!choice) return TooLargeForFft();
  return *choice;
}

absl::StatusOr<Offer> OfferFft(const Request& request) {
  RETURN_IF_ERROR(CheckMayRound(request.input, request.mask));
  ASSIGN_OR_RETURN(const FftChoice choice, ChooseFft(request.cuda, request.g, request.dtype()));
  const OverlapSave& blocks = choice.blocks;
  const double time = request.g.y.taps * request.g.x.taps < kMinAutoFftTaps ? kNever : choice.time;
  if (!choice.fused())
    return Widening(request, {.time = time,
                              .scratch_bytes = RoundsScratchBytes(choice, request.dtype()),
                              .whole = true,
                              .prepared_bytes = RoundsPreparedBytes(choice, request.dtype()),
                              // Its repair lists the samples that are not finite.
                              .race_safe = false});
  // Blocks lie where they would in one launch, so the bits do not depend on how the input arrives.
  return Offer{.time = time,
               .scratch_bytes = FusedFftScratchBytes(blocks, request.dtype()),
               .whole = request.g.channels > kMaxPiecewiseMasks,
               .granule = request.g.two_dimensional ? blocks.y().step : 2 * blocks.x().step,
               .prepared_bytes = FusedFftScratchBytes(blocks, request.dtype())};
}

absl::Status RunFft(const CudaContext& cuda, const Geometry& g, const KernelArgs& args) {
  ASSIGN_OR_RETURN(const FftChoice choice, ChooseFft(cuda, g, args.results[0].spec.dtype));
  if (choice.fused()) return ConvolveByFusedFft(cuda, choice, args);
  ASSIGN_OR_RETURN(const KernelArgs wide, Widen(cuda, args));
  return ConvolveInRounds(cuda, choice, wide);
}

struct Algorithm {
  std::string_view name;
  absl::StatusOr<Offer> (*offer)(const Request&);
  Runner run;
  // Null for one that sums by the definition, as those do that "direct" chooses among.
  Cost (*cost_of_shortcut)(const Geometry&) = nullptr;

  bool direct() const { return cost_of_shortcut == nullptr; }
};

constexpr Algorithm kAlgorithms[] = {
    {"register", OfferRegister, ConvolveRegister},
    {"separable", OfferSeparable, ConvolveSeparable, CostOfSeparable},
    {"fft", OfferFft, RunFft, CostOfFft},
    {"tiled", OfferTiled, Widened<ConvolveTiled>},
    {"basic", OfferBasic, Widened<ConvolveBasic>},
    {"cached", OfferCached, Widened<ConvolveCached>},
    {"texture", OfferTexture, Widened<ConvolveTexture>},
};

absl::StatusOr<const Algorithm*> Named(std::string_view name) {
  for (const Algorithm& each : kAlgorithms) {
    if (each.name == name) return &each;
  }
  return InvalidArgument("algorithm is ", Quote(name),
                         " but the CUDA device has auto, basic, tiled, cached, texture, register, "
                         "direct, separable and fft");
}

Method MethodOf(const Algorithm& algorithm, const Offer& offer, const Geometry& g) {
  return {.algorithm = algorithm.name,
          .cost = algorithm.direct() ? CostOfDirect(g) : algorithm.cost_of_shortcut(g),
          .scratch_bytes = offer.scratch_bytes,
          .whole = offer.whole,
          .granule = offer.granule,
          .prepared_bytes = offer.prepared_bytes,
          .race_safe = offer.race_safe};
}

// There always is one, because "basic" serves everything.
absl::StatusOr<Method> Fastest(const Request& request, bool direct) {
  std::optional<Method> best;
  double least = kNever;
  const int64_t modest_bytes = 64 * kMiB + 2 * request.input.spec.count() * SizeOf(request.dtype());
  for (const Algorithm& each : kAlgorithms) {
    if (direct && !each.direct()) continue;
    const absl::StatusOr<Offer> offer = each.offer(request);
    if (!offer.ok()) continue;
    // Far more scratch than data could keep a job from fitting, so that has to gain much.
    const double time = offer->time * (offer->scratch_bytes > modest_bytes ? 4 : 1);
    if (time >= least) continue;
    best = MethodOf(each, *offer, request.g);
    least = time;
  }
  if (!best) return absl::InternalError("no algorithm serves this convolution");
  return *best;
}

}  // namespace

absl::StatusOr<Method> Convolve::Choose(const CudaContext& cuda, Operands operands) const {
  ASSIGN_OR_RETURN(const auto resolved, Resolve(*this, operands[0].spec, operands[1].spec));
  const Request request{cuda, resolved.geometry, operands[0], operands[1]};
  if (algorithm.empty() || algorithm == "direct") return Fastest(request, !algorithm.empty());
  ASSIGN_OR_RETURN(const Algorithm* named, Named(algorithm));
  const absl::StatusOr<Offer> offer = named->offer(request);
  if (absl::IsInvalidArgument(offer.status()))
    return InvalidArgument("algorithm ", named->name, " ", offer.status().message());
  RETURN_IF_ERROR(offer.status());
  return MethodOf(*named, *offer, request.g);
}

absl::Status Convolve::Run(const CudaContext& cuda, const KernelArgs& args) const {
  ASSIGN_OR_RETURN(const Geometry geometry, GeometryOf(*this, args));
  ASSIGN_OR_RETURN(const Algorithm* chosen, Named(args.method.algorithm));
  return chosen->run(cuda, geometry, args);
}

}  // namespace gpulane
