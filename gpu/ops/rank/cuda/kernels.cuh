// The CUDA rank filters. choose.cu knows which serves what.
#pragma once

#include <optional>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/rank/ranking.h"

namespace gpulane {

// Each gives how it would run the filter, or nothing if it cannot.
std::optional<Method> OfferExtremes(const CudaContext& cuda, const Ranking& ranking);
absl::Status FindExtremes(const CudaContext& cuda, const Ranking& ranking, const KernelArgs& args);

// For those two, where the window suits a tile. `window` is the ranking's, perhaps Restricted().
std::optional<Tiling> DoublingTiling(const CudaContext& cuda, const Ranking& ranking);
std::optional<Method> OfferDoubling(const CudaContext& cuda, const Ranking& ranking);
absl::Status DoubleInTiles(const CudaContext& cuda, const Ranking& ranking, const Window& window,
                           const void* from, void* to);

std::optional<Method> OfferMedian(const Ranking& ranking);
absl::Status FindMedians(const CudaContext& cuda, const Ranking& ranking, const KernelArgs& args);

std::optional<Method> OfferNetwork(const CudaContext& cuda, const Ranking& ranking);
absl::Status SortWindows(const CudaContext& cuda, const Ranking& ranking, const KernelArgs& args);

absl::StatusOr<Method> OfferSliding(const CudaContext& cuda, const RankFilter& op,
                                    Operands operands);
absl::Status SlideWindows(const CudaContext& cuda, const Ranking& ranking, const KernelArgs& args);

// The arrays of one launch.
template <typename Bits>
struct KeyArrays {
  // Narrow keys are widened, because a GPU compares nothing narrower.
  using Key = std::conditional_t<sizeof(Bits) == 8, uint64_t, uint32_t>;

  KeyArrays(const Ranking& ranking, const void* from, void* to)
      : input(static_cast<const Bits*>(from)),
        output(static_cast<Bits*>(to)),
        codec(ranking.codec),
        outside(ranking.outside<Bits>()) {}

  __device__ Key Encode(Bits bits) const { return codec.Encode(bits); }
  __device__ Key Load(int64_t offset) const { return offset < 0 ? outside : Encode(input[offset]); }
  __device__ void Store(int64_t offset, Key key) const {
    output[offset] = codec.Decode(static_cast<Bits>(key));
  }

  const Bits* input;
  Bits* output;
  KeyCodec codec;
  Key outside;
};

}  // namespace gpulane
