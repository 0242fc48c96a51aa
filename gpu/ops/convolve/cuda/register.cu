// Brings a request to the register kernels: one launch for each mask, or two for a separable one.
#include <vector>

#include "gpu/ops/convolve/cuda/kernels.cuh"
#include "gpu/ops/convolve/separable.h"

namespace gpulane {
namespace {

// From this many signals side by side, the kernel for columns has few idle threads.
constexpr int64_t kMinColumns = 24;

template <typename T>
absl::Status LaunchOne(const CudaContext& cuda, const Geometry& g,
                       const RegisterArrays<T>& arrays) {
  if (g.two_dimensional) return ConvolveRegister2d(cuda, g, arrays);
  if (arrays.channels >= kMinColumns) return ConvolveRegisterColumns(cuda, g, arrays);
  if (const auto launched = ConvolveRegisterShort(cuda, g, arrays)) return *launched;
  return ConvolveRegister1d(cuda, g, arrays);
}

template <typename T>
absl::Status RunRegister(const CudaContext& cuda, const Geometry& g, const KernelArgs& args) {
  const View& mask = args.operands[1];
  const auto* taps = static_cast<const T*>(mask.constant);
  std::vector<T> fetched;
  if (taps == nullptr) {
    // The mask was streamed or computed, and a kernel parameter has to come from the host.
    fetched.resize(mask.spec.count());
    RETURN_IF_ERROR(ReadBack(cuda, mask.as<T>(), std::span(fetched)));
    taps = fetched.data();
  }
  for (int64_t channel = 0; channel < g.channels; ++channel) {
    RETURN_IF_ERROR(LaunchOne<T>(cuda, g,
                                 {.input = Samples<T>(args.operands[0], channel),
                                  .output = args.results[0].as<T>() + channel,
                                  .mask = taps + g.mask_first + channel,
                                  .channels = g.channels > 1 ? 1 : g.inner}));
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status RunSeparable(const CudaContext& cuda, const Geometry& g, const KernelArgs& args) {
  ASSIGN_OR_RETURN(const Factors factors, Factorize(g, args.operands[1]));
  const std::vector<T> down(factors.down.begin(), factors.down.end());
  const std::vector<T> across(factors.across.begin(), factors.across.end());
  const Passes passes(g);
  T* between = static_cast<T*>(args.scratch);
  if (passes.between > 0) {
    RETURN_IF_ERROR(
        LaunchOne<T>(cuda, passes.down,
                     {Samples<T>(args.operands[0]), between, down.data(), passes.down.inner}));
  }
  return LaunchOne<T>(cuda, passes.across,
                      {Samples<T>(between), args.results[0].as<T>(), across.data(), g.inner});
}

}  // namespace

absl::Status ConvolveRegister(const CudaContext& cuda, const Geometry& g, const KernelArgs& args) {
  const bool single = args.results[0].spec.dtype == DType::kFloat32;
  return (single ? RunRegister<float> : RunRegister<double>)(cuda, g, args);
}

absl::Status ConvolveSeparable(const CudaContext& cuda, const Geometry& g, const KernelArgs& args) {
  const bool single = args.results[0].spec.dtype == DType::kFloat32;
  return (single ? RunSeparable<float> : RunSeparable<double>)(cuda, g, args);
}

}  // namespace gpulane
