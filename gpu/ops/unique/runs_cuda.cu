// CUB selects where the runs begin, by flags that are computed as it reads them. It picks either
// the elements there, or their positions, off which a kernel then reads each run's value and
// length.
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include "gpu/ops/select.cuh"
#include "gpu/ops/unique/runs.h"

namespace gpulane {
namespace {

// How many runs there are is known only on the device, so a modest grid loops over them.
constexpr int64_t kMaxThreads = 1 << 20;

template <typename T>
__global__ void ReadRuns(const T* input, int64_t count, const int64_t* starts, const int64_t* runs,
                         T* values, int64_t* lengths) {
  const int64_t total = *runs;
  for (int64_t run = ThreadIndex(); run < total; run += int64_t{gridDim.x} * blockDim.x) {
    const int64_t start = starts[run];
    const int64_t end = run + 1 < total ? starts[run + 1] : count;
    values[run] = input[start];
    lengths[run] = end - start;
  }
}

template <typename T>
absl::Status FindRuns(Stages<CudaContext>& stages, const Runs& op, const KernelArgs& args) {
  const CudaContext& cuda = stages.context();
  const T* const input = args.operands[0].as<const T>();
  const int64_t count = args.operands[0].spec.count();
  int64_t* const runs = args.results.back().as<int64_t>();
  const thrust::counting_iterator<int64_t> positions(0);
  const auto heads =
      thrust::make_transform_iterator(positions, BeginsRun<T>{input, op.distinct_nans});
  if (!op.counts) return Select(stages, input, heads, count, args.results[0].as<T>(), runs);

  const int64_t most = MostRuns(args.operands[0].spec, op.distinct_nans);
  auto* const starts = stages.NewTable<int64_t>(most);
  RETURN_IF_ERROR(Select(stages, positions, heads, count, starts, runs));
  return stages.Queue([&] {
    return Launch(cuda, GridFor(std::min(most, kMaxThreads)), ReadRuns<T>, input, count, starts,
                  runs, args.results[0].as<T>(), args.results[1].as<int64_t>());
  });
}

absl::Status RunRuns(Stages<CudaContext>& stages, const Runs& op, const KernelArgs& args) {
  return DispatchEquality(args.operands[0].spec.dtype,
                          [&]<typename T>() { return FindRuns<T>(stages, op, args); });
}

}  // namespace

absl::StatusOr<Method> Runs::Choose(const CudaContext& cuda, Operands operands) const {
  const auto run = [&](Stages<CudaContext>& stages, const KernelArgs& args) {
    return RunRuns(stages, *this, args);
  };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<CudaContext>::Measure(cuda, *this, operands, run));
  return Method{"select", Cost::Passes(1), bytes};
}

absl::Status Runs::Run(const CudaContext& cuda, const KernelArgs& args) const {
  if (args.operands[0].spec.count() == 0) return Clear(cuda, args.results.back().as<int64_t>());
  Stages stages(cuda, args);
  return RunRuns(stages, *this, args);
}

}  // namespace gpulane
