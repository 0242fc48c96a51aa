#include "gpu/array/divisor.h"
#include "gpu/ops/gather/pick.cuh"
#include "gpu/ops/gather/rules.h"
#include "gpu/ops/move/move.h"
#include "gpu/ops/stages.h"

namespace gpulane {
namespace {

// Finds the input's element for each of the result's, or -1.
template <typename Index>
struct AlongAxis {
  __device__ PendingPick Begin(int64_t pick) const {
    const int64_t within = layout.inner == 1 ? 0 : inner.Split(pick);
    if (layout.outer == 1) return {rule.Read(pick), within};
    const int64_t index = rule.Read(picks.Split(pick));
    return {index, pick * layout.length * layout.inner + within};
  }
  __device__ int64_t Finish(PendingPick pick) const { return pick.Finish<ByIndex<Index>>(layout); }

  AxisLayout layout;
  Divisor inner;
  // The result's positions along the axis.
  Divisor picks;
  ByIndex<Index> rule;
};

// Neighbours that share an index are picked together, as one element of up to 16 bytes.
template <typename Bits, typename Index>
absl::Status PickWidest(const CudaContext& cuda, AxisLayout layout, const KernelArgs& args) {
  if constexpr (sizeof(Bits) < 16) {
    if (layout.inner % 2 == 0) {
      layout.inner /= 2;
      return PickWidest<Unsigned<2 * sizeof(Bits)>, Index>(cuda, layout, args);
    }
  }
  const View& indices = args.operands[1];
  const AlongAxis<Index> locate{
      layout, Divisor(layout.inner), Divisor(indices.spec.count()), {indices.as<Index>()}};
  return picks::Pick(cuda, locate, layout.lines() * indices.spec.count(),
                     args.operands[0].as<const Bits>(), args.results[0].as<Bits>(),
                     args.results[1].as<int32_t>());
}

}  // namespace

absl::StatusOr<Method> Gather::Choose(const CudaContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::StatusOr<Method> Reverse::Choose(const CudaContext&, Operands) const {
  return Method{"pick", Cost::Passes(1)};
}

absl::Status Gather::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const ArraySpec& input = args.operands[0].spec;
  RETURN_IF_ERROR(Clear(cuda, args.results[1].as<int32_t>()));
  if (args.results[0].spec.count() == 0) return absl::OkStatus();
  return DispatchIndex(args.operands[1].spec.dtype, [&]<typename Index>() {
    return DispatchBits(input.dtype, [&]<typename Bits>() {
      return PickWidest<Bits, Index>(cuda, LayoutAround(input, axis), args);
    });
  });
}

absl::Status Reverse::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const View& input = args.operands[0];
  const AxisLayout layout = LayoutAround(input.spec, axis);
  const ArraySpec lines{input.spec.dtype, {layout.outer, layout.length, layout.inner}};
  return Stages(cuda, args)
      .Do(SliceAlong(1, {.step = -1}), {{{lines}, input.data}}, {{{lines}, args.results[0].data}});
}

}  // namespace gpulane
