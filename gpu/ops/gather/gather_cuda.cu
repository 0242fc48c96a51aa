#include "gpu/array/divisor.h"
#include "gpu/ops/gather/pick.cuh"
#include "gpu/ops/gather/rules.h"

namespace gpulane {
namespace {

// Finds the input's element for each of the result's, or -1.
template <typename Rule>
struct AlongAxis {
  __device__ PendingPick Begin(int64_t pick) const {
    if (layout.lines() == 1) return {rule.Read(pick), 0};
    const int64_t within = layout.inner == 1 ? 0 : inner.Split(pick);
    const int64_t index = rule.Read(picks.Split(pick));
    return {index, pick * layout.length * layout.inner + within};
  }
  __device__ int64_t Finish(PendingPick pick) const { return pick.Finish<Rule>(layout); }

  AxisLayout layout;
  Divisor inner;
  // The result's positions along the axis.
  Divisor picks;
  Rule rule;
};

template <typename Rule>
absl::Status PickAlong(const CudaContext& cuda, const KernelArgs& args, std::optional<int> axis,
                       Rule rule, int32_t* failed) {
  const View& input = args.operands[0];
  const View& result = args.results[0];
  const int64_t count = result.spec.count();
  if (count == 0) return absl::OkStatus();
  const AxisLayout layout = LayoutAround(input.spec, axis);
  const AlongAxis<Rule> locate{layout, Divisor(layout.inner), Divisor(count / layout.lines()),
                               rule};
  return DispatchBits(input.spec.dtype, [&]<typename Bits>() {
    return picks::Pick(cuda, locate, count, input.as<const Bits>(), result.as<Bits>(), failed);
  });
}

}  // namespace

absl::StatusOr<Method> Gather::Choose(const CudaContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::StatusOr<Method> Reverse::Choose(const CudaContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::Status Gather::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const View& indices = args.operands[1];
  auto* const failed = args.results[1].as<int32_t>();
  RETURN_IF_ERROR(Clear(cuda, failed));
  return DispatchIndex(indices.spec.dtype, [&]<typename Index>() {
    return PickAlong(cuda, args, axis, ByIndex<Index>{indices.as<Index>()}, failed);
  });
}

absl::Status Reverse::Run(const CudaContext& cuda, const KernelArgs& args) const {
  return PickAlong(cuda, args, axis, FromTheEnd(), nullptr);
}

}  // namespace gpulane
