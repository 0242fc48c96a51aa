// The CUDA kernels that resample. Each computes the part of one launch.
#pragma once

#include <optional>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/resample/polyphase.h"

namespace gpulane {

template <typename T>
struct ResampledArrays {
  explicit ResampledArrays(const KernelArgs& args)
      : input(args.operands[0].as<const T>()),
        taps(args.operands[1].as<const T>()),
        output(args.results[0].as<T>()) {}

  const T* input;
  const T* taps;
  T* output;
};

// From tiles in shared memory. The offer is nothing if no tile fits, or most of one would be empty.
std::optional<Method> OfferResampleTiles(const CudaContext& cuda, const Polyphase& p,
                                         const ArraySpec& taps);
absl::Status RunResampleTiles(const CudaContext& cuda, const Polyphase& p, const KernelArgs& args);

// Straight from global memory, which serves everything.
Method OfferResampleUntiled(const Polyphase& p);
absl::Status RunResampleUntiled(const CudaContext& cuda, const Polyphase& p,
                                const KernelArgs& args);

// With more channels than this, neighbouring threads read neighbouring samples without a tile.
inline constexpr int64_t kMaxTiledChannels = 8;

}  // namespace gpulane
