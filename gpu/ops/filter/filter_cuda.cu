#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_output_iterator.h>

#include "gpu/ops/filter/condition.cuh"
#include "gpu/ops/filter/filter.h"
#include "gpu/ops/select.cuh"

namespace gpulane {
namespace {

template <typename Bits>
struct ElementAt {
  __device__ Bits operator()(int64_t position) const { return elements[position]; }

  const Bits* elements;
};

absl::Status SelectAll(Stages<CudaContext>& stages, const Filter& op, const KernelArgs& args) {
  const View& input = args.operands[0];
  const thrust::counting_iterator<int64_t> positions(0);
  const auto select = [&](auto items, auto result) {
    return stages.Briefly([&] {
      return Select(stages, items, Truths(args.operands[1].data), input.spec.count(), result,
                    args.results.back().as<int64_t>());
    });
  };
  RETURN_IF_ERROR(DispatchBits(input.spec.dtype, [&]<typename Bits>() {
    const Bits* const elements = input.as<const Bits>();
    Bits* const result = args.results[0].as<Bits>();
    if constexpr (sizeof(Bits) > sizeof(int64_t)) {
      // Positions are smaller than these elements, of which only the chosen ones are then read.
      return select(positions,
                    thrust::make_transform_output_iterator(result, ElementAt<Bits>{elements}));
    } else {
      return select(elements, result);
    }
  }));
  if (!op.indices) return absl::OkStatus();
  // The positions are counted, so this reads only the condition again.
  return select(positions, args.results[1].as<int64_t>());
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
