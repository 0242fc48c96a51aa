#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/tabulate_output_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include "gpu/ops/select.cuh"
#include "gpu/ops/tally.cuh"
#include "gpu/ops/unique/distinct.h"

namespace gpulane {
namespace distinct {

template <typename T>
struct IsListed {
  __device__ bool operator()(int key) const { return listing.CountOf(key) != 0; }

  Listing<T> listing;
};

absl::Status Find(Stages<CudaContext>& stages, const Distinct& op, const KernelArgs& args) {
  const View& input = args.operands[0];
  return Distinct::DispatchNarrow(input.spec.dtype, [&]<typename T>() -> absl::Status {
    Tally* const tallies = stages.NewTable<Tally>(kKeyCount<T>);
    RETURN_IF_ERROR(stages.Queue([&] {
      return TallyKeys(stages.context(), input.as<const T>(), input.spec.count(), tallies);
    }));
    const Listing<T> listing(op, args, tallies);
    const thrust::counting_iterator<int> keys(0);
    return Select(stages, keys, thrust::make_transform_iterator(keys, IsListed<T>{listing}),
                  kKeyCount<T>, thrust::make_tabulate_output_iterator(listing),
                  args.results.back().as<int64_t>());
  });
}

}  // namespace distinct

absl::StatusOr<Method> Distinct::Choose(const CudaContext& cuda, Operands operands) const {
  const auto run = [&](Stages<CudaContext>& stages, const KernelArgs& args) {
    return distinct::Find(stages, *this, args);
  };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<CudaContext>::Measure(cuda, *this, operands, run));
  return Method{"counting", Cost::Passes(1), bytes};
}

absl::Status Distinct::Run(const CudaContext& cuda, const KernelArgs& args) const {
  Stages stages(cuda, args);
  return distinct::Find(stages, *this, args);
}

}  // namespace gpulane
