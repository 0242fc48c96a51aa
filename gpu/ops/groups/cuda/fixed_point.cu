#include "gpu/ops/groups/cuda/fixed_point.cuh"

#include <cub/block/block_reduce.cuh>

#include "gpu/array/convert.h"
#include "gpu/device/cuda/packets.cuh"

namespace gpulane {
namespace fixed_point {

constexpr int kThreads = 256;
constexpr int kTile = 1 << 14;

// Which bits some values use. Each member is a maximum, and 0 for no values.
struct UsedBits {
  // It makes every exponent, and its negative, positive.
  static constexpr int kBias = 2048;

  __device__ static UsedBits Of(double value) {
    if (!isfinite(value)) return {.non_finite = 1};
    if (value == 0) return {};
    const Magnitude size(value);
    return {kBias + size.exponent + 64 - __clzll(size.mantissa),
            kBias - (size.exponent + __ffsll(size.mantissa) - 1)};
  }

  __device__ static UsedBits Combine(UsedBits a, UsedBits b) {
    return {max(a.above, b.above), max(a.below, b.below), a.non_finite | b.non_finite};
  }

  // The bits before the binary point, and after it.
  int above = 0;
  int below = 0;
  int non_finite = 0;
};

template <typename T>
__global__ void __launch_bounds__(kThreads) Survey(const T* values, int64_t count, UsedBits* all) {
  const int64_t first = int64_t{blockIdx.x} * kTile;
  UsedBits used;
  ForOwnElements(values + first, min(int64_t{kTile}, count - first), [&](T value) {
    used = UsedBits::Combine(used, UsedBits::Of(Convert<double>(value)));
  });
  using BlockReduce = cub::BlockReduce<UsedBits, kThreads>;
  __shared__ BlockReduce::TempStorage storage;
  used = BlockReduce(storage).Reduce(
      used, [](UsedBits a, UsedBits b) { return UsedBits::Combine(a, b); });
  if (threadIdx.x != 0) return;
  atomicMax(&all->above, used.above);
  atomicMax(&all->below, used.below);
  if (used.non_finite != 0) all->non_finite = 1;
}

absl::StatusOr<UsedBits> FindUsedBits(const CudaContext& cuda, const View& values, void* scratch) {
  const DType dtype = values.spec.dtype;
  if (!IsInexact(dtype) && SizeOf(dtype) <= 4)
    return UsedBits{UsedBits::kBias + 8 * SizeOf(dtype), UsedBits::kBias};
  const int64_t count = values.spec.count();
  auto* const on_device = static_cast<UsedBits*>(scratch);
  RETURN_IF_ERROR(Clear(cuda, on_device));
  RETURN_IF_ERROR(Dispatch<kOrderedTypes>(dtype, [&]<typename T>() -> absl::Status {
    if constexpr (kIsInexact<T> || sizeof(T) > 4) {
      return Launch(cuda, {CeilDiv(count, kTile), dim3(kThreads)}, Survey<T>, values.as<const T>(),
                    count, on_device);
    } else {
      return absl::InternalError("narrow integers need no survey");
    }
  }));
  UsedBits used;
  RETURN_IF_ERROR(ReadBack(cuda, on_device, std::span(&used, 1)));
  return used;
}

}  // namespace fixed_point

absl::StatusOr<std::optional<FixedPoint>> FixedPoint::Of(const CudaContext& cuda,
                                                         const View& values, void* scratch) {
  using fixed_point::UsedBits;
  const int64_t count = values.spec.count();
  if (count > kMaxTerms) return std::nullopt;
  ASSIGN_OR_RETURN(const UsedBits used, fixed_point::FindUsedBits(cuda, values, scratch));
  const int digit_bits = 63 - std::bit_width(static_cast<uint64_t>(count));
  const int bits = std::max(used.above + used.below - 2 * UsedBits::kBias, 1);
  const auto digits = static_cast<int>(CeilDiv(bits, digit_bits));
  if (digits > kMaxDigits) return std::nullopt;
  return FixedPoint{used.above - UsedBits::kBias, digit_bits, digits, used.non_finite != 0};
}

}  // namespace gpulane
