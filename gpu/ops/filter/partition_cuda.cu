// CUB's partition writes the rejected elements backwards from the end. Counting the condition first
// tells where they belong, and a permutation iterator then puts them there in the same pass.
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/permutation_iterator.h>

#include <cub/device/device_partition.cuh>
#include <cub/device/device_reduce.cuh>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/filter/condition.cuh"
#include "gpu/ops/filter/filter.h"

namespace gpulane {
namespace {

struct TurnTheRest {
  const int64_t* chosen;
  int64_t count;

  __device__ int64_t operator()(int64_t index) const {
    const int64_t first = __ldg(chosen);
    return index < first ? index : count - 1 - (index - first);
  }
};

template <typename Bits>
class Splitter {
 public:
  Splitter(int64_t count, const void* input, const void* condition, void* result, int64_t* chosen)
      : count_(count),
        input_(static_cast<const Bits*>(input)),
        condition_(condition),
        result_(static_cast<Bits*>(result)),
        chosen_(chosen) {}

  absl::Status Reserve(const CudaContext& cuda, ScratchCursor& scratch) {
    RETURN_IF_ERROR(Run(cuda));
    recount_ = scratch.Take<int64_t>(1);
    counting_.data = scratch.Take<char>(counting_.bytes);
    splitting_.data = scratch.Take<char>(splitting_.bytes);
    return absl::OkStatus();
  }

  absl::Status Run(const CudaContext& cuda) {
    RETURN_IF_ERROR(CudaStatus(
        cub::DeviceReduce::Sum(counting_.data, counting_.bytes, Truths<int64_t>(condition_),
                               chosen_, count_, cuda.stream),
        "count"));
    const auto places = thrust::make_transform_iterator(thrust::counting_iterator<int64_t>(0),
                                                        TurnTheRest{chosen_, count_});
    return CudaStatus(
        cub::DevicePartition::Flagged(splitting_.data, splitting_.bytes, input_, Truths(condition_),
                                      thrust::make_permutation_iterator(result_, places), recount_,
                                      count_, cuda.stream),
        "partition");
  }

 private:
  int64_t count_;
  const Bits* input_;
  const void* condition_;
  Bits* result_;
  int64_t* chosen_;
  // CUB's own count, which must not be written over `chosen_` while that is read.
  int64_t* recount_ = nullptr;
  Workspace counting_;
  Workspace splitting_;
};

}  // namespace

absl::StatusOr<Method> Partition::Choose(const CudaContext& cuda, Operands operands) const {
  const ArraySpec& input = operands[0].spec;
  ScratchCursor scratch;
  RETURN_IF_ERROR(DispatchBits(input.dtype, [&]<typename Bits>() {
    return Splitter<Bits>(input.count(), nullptr, nullptr, nullptr, nullptr).Reserve(cuda, scratch);
  }));
  return Method{"select", Cost::Passes(1), scratch.used()};
}

absl::Status Partition::Run(const CudaContext& cuda, const KernelArgs& args) const {
  const View& input = args.operands[0];
  int64_t* chosen = args.results[1].as<int64_t>();
  if (input.spec.count() == 0) return Clear(cuda, chosen);
  return DispatchBits(input.spec.dtype, [&]<typename Bits>() -> absl::Status {
    Splitter<Bits> splitter(input.spec.count(), input.data, args.operands[1].data,
                            args.results[0].data, chosen);
    ScratchCursor scratch(args.scratch);
    RETURN_IF_ERROR(splitter.Reserve(cuda, scratch));
    return splitter.Run(cuda);
  });
}

}  // namespace gpulane
