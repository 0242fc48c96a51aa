#include <thrust/iterator/counting_iterator.h>

#include "gpu/ops/filter/condition.cuh"
#include "gpu/ops/filter/filter.h"
#include "gpu/ops/select.cuh"

namespace gpulane {
namespace {

absl::Status SelectAll(Stages<CudaContext>& stages, const Filter& op, const KernelArgs& args) {
  const View& input = args.operands[0];
  const auto select = [&](auto items, auto* result) {
    return stages.Briefly([&] {
      return Select(stages, items, Truths(args.operands[1].data), input.spec.count(), result,
                    args.results.back().as<int64_t>());
    });
  };
  RETURN_IF_ERROR(DispatchBits(input.spec.dtype, [&]<typename Bits>() {
    return select(input.as<const Bits>(), args.results[0].as<Bits>());
  }));
  if (!op.indices) return absl::OkStatus();
  // The positions are counted, so this reads only the condition again.
  return select(thrust::counting_iterator<int64_t>(0), args.results[1].as<int64_t>());
}

}  // namespace

absl::StatusOr<Method> Filter::Choose(const CudaContext& cuda, Operands operands) const {
  const auto run = [&](Stages<CudaContext>& stages, const KernelArgs& args) {
    return SelectAll(stages, *this, args);
  };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<CudaContext>::Measure(cuda, *this, operands, run));
  return Method{"select", Cost::Passes(1), bytes};
}

absl::Status Filter::Run(const CudaContext& cuda, const KernelArgs& args) const {
  if (args.operands[0].spec.count() == 0) return Clear(cuda, args.results.back().as<int64_t>());
  Stages stages(cuda, args);
  return SelectAll(stages, *this, args);
}

}  // namespace gpulane
