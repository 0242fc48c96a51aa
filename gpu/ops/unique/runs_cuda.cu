// CUB selects where the runs begin, from positions and flags that are computed as it reads them.
// Then a kernel reads each run's value and length off those places.
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_select.cuh>

#include "gpu/device/cuda/launch.cuh"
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
    if (lengths != nullptr) lengths[run] = end - start;
  }
}

template <typename T>
class RunFinder {
 public:
  RunFinder(const ArraySpec& input, bool distinct_nans)
      : count_(input.count()),
        distinct_nans_(distinct_nans),
        most_runs_(MostRuns(input, distinct_nans)) {}

  absl::Status Reserve(const CudaContext& cuda, ScratchCursor& scratch) {
    RETURN_IF_ERROR(FindStarts(cuda, nullptr, nullptr));
    starts_ = scratch.Take<int64_t>(most_runs_);
    workspace_.data = scratch.Take<char>(workspace_.bytes);
    return absl::OkStatus();
  }

  absl::Status Run(const CudaContext& cuda, const T* input, T* values, int64_t* lengths,
                   int64_t* runs) {
    RETURN_IF_ERROR(FindStarts(cuda, input, runs));
    return Launch(cuda, GridFor(std::min(most_runs_, kMaxThreads)), ReadRuns<T>, input, count_,
                  starts_, runs, values, lengths);
  }

 private:
  absl::Status FindStarts(const CudaContext& cuda, const T* input, int64_t* runs) {
    const thrust::counting_iterator<int64_t> positions(0);
    const auto heads =
        thrust::make_transform_iterator(positions, BeginsRun<T>{input, distinct_nans_});
    return CudaStatus(cub::DeviceSelect::Flagged(workspace_.data, workspace_.bytes, positions,
                                                 heads, starts_, runs, count_, cuda.stream),
                      "select");
  }

  const int64_t count_;
  const bool distinct_nans_;
  const int64_t most_runs_;
  int64_t* starts_ = nullptr;
  Workspace workspace_;
};

}  // namespace

absl::StatusOr<Method> Runs::Choose(const CudaContext& cuda, Operands operands) const {
  const ArraySpec& input = operands[0].spec;
  ScratchCursor scratch;
  RETURN_IF_ERROR(DispatchEquality(input.dtype, [&]<typename T>() {
    return RunFinder<T>(input, distinct_nans).Reserve(cuda, scratch);
  }));
  return Method{"select", Cost::Passes(1), scratch.used()};
}

absl::Status Runs::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const View& input = args.operands[0];
  int64_t* runs = args.results.back().as<int64_t>();
  if (input.spec.count() == 0) return Clear(cuda, runs);
  return DispatchEquality(input.spec.dtype, [&]<typename T>() -> absl::Status {
    RunFinder<T> finder(input.spec, distinct_nans);
    ScratchCursor scratch(args.scratch);
    RETURN_IF_ERROR(finder.Reserve(cuda, scratch));
    return finder.Run(cuda, input.as<T>(), args.results[0].as<T>(),
                      counts ? args.results[1].as<int64_t>() : nullptr, runs);
  });
}

}  // namespace gpulane
