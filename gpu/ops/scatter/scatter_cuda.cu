// A scatter takes three passes over its indices, so that the last of equal ones wins in whatever
// order the threads run. They clear the claims on their targets, claim them, and write what won.
#include <limits>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/scatter/locator.h"
#include "gpu/ops/scatter/scatter.h"

namespace gpulane {
namespace {

template <typename Bits, typename Locate>
__global__ void GatherKernel(const __grid_constant__ Locate locate, int64_t count,
                             const Bits* input, Bits* result, int32_t* failed) {
  const int64_t pick = ThreadIndex();
  if (pick >= count) return;
  const int64_t source = locate(pick);
  if (source == kOutside) *failed = 1;
  result[pick] = source == kOutside ? 0 : input[source];
}

enum class Pass : uint8_t { kClear, kClaim, kWrite };

template <typename Bits, typename Claim, typename Locate>
__global__ void ScatterKernel(Pass pass, const __grid_constant__ Locate locate, int64_t count,
                              const __grid_constant__ StridedMap value_of, const Bits* values,
                              Claim* claims, Bits* result, int32_t* failed) {
  const int64_t pick = ThreadIndex();
  if (pick >= count) return;
  const int64_t target = locate(pick);
  if (target == kOutside) {
    *failed = 1;
  } else if (pass == Pass::kClear) {
    claims[target] = 0;
  } else if (pass == Pass::kClaim) {
    atomicMax(&claims[target], static_cast<Claim>(pick));
  } else if (claims[target] == static_cast<Claim>(pick)) {
    result[target] = values[value_of.Source(pick)];
  }
}

bool NeedsWideClaims(int64_t picks) { return picks > std::numeric_limits<uint32_t>::max(); }

}  // namespace

absl::StatusOr<Method> GatherAlong::Choose(const CudaContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::Status GatherAlong::Run(const CudaContext& cuda, const KernelArgs& args) const {
  auto* failed = args.results[1].as<int32_t>();
  RETURN_IF_ERROR(Clear(cuda, failed));
  return DispatchLocator(
      args, axis,
      [&]<typename Bits, typename Locate>(const Locate& locate, const ArraySpec& picks) {
        return Launch(cuda, GridFor(picks.count()), GatherKernel<Bits, Locate>, locate,
                      picks.count(), args.operands[0].as<const Bits>(), args.results[0].as<Bits>(),
                      failed);
      });
}

absl::StatusOr<Method> Scatter::Choose(const CudaContext&, Operands operands) const {
  ASSIGN_OR_RETURN(const Shape picks, ShapeOfPicks(operands[0], operands[1], axis));
  ASSIGN_OR_RETURN(const Cost cost, CostOfScatter(operands, axis));
  const int claim_bytes = NeedsWideClaims(ArraySpec{.shape = picks}.count()) ? 8 : 4;
  return Method{"claim", cost, operands[0].spec.count() * claim_bytes};
}

absl::Status Scatter::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const View& input = args.operands[0];
  const View& values = args.operands[2];
  const View& result = args.results[0];
  auto* failed = args.results[1].as<int32_t>();
  RETURN_IF_ERROR(Clear(cuda, failed));
  if (input.spec.count() > 0) {
    RETURN_IF_CUDA_ERROR(cudaMemcpyAsync(result.data, input.data, input.spec.bytes(),
                                         cudaMemcpyDeviceToDevice, cuda.stream));
  }
  return DispatchLocator(
      args, axis,
      [&]<typename Bits, typename Locate>(const Locate& locate, const ArraySpec& picks) {
        const StridedMap value_of = MapOnto(values.spec.shape, picks.shape);
        const auto run = [&]<typename Claim>(Claim* claims) -> absl::Status {
          for (const Pass pass : {Pass::kClear, Pass::kClaim, Pass::kWrite}) {
            RETURN_IF_ERROR(Launch(cuda, GridFor(picks.count()), ScatterKernel<Bits, Claim, Locate>,
                                   pass, locate, picks.count(), value_of, values.as<const Bits>(),
                                   claims, result.as<Bits>(), failed));
          }
          return absl::OkStatus();
        };
        return NeedsWideClaims(picks.count()) ? run(static_cast<unsigned long long*>(args.scratch))
                                              : run(static_cast<unsigned*>(args.scratch));
      });
}

}  // namespace gpulane
