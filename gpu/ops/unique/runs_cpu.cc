#include "gpu/device/cpu/compaction.h"
#include "gpu/ops/unique/runs.h"

namespace gpulane {

absl::StatusOr<Method> Runs::Choose(const CpuContext&, Operands) const {
  return Method{"select", Cost::Passes(1)};
}

absl::Status Runs::Run(const CpuContext& cpu, const KernelArgs& args) const {
  const int64_t count = args.operands[0].spec.count();
  int64_t* lengths = counts ? args.results[1].as<int64_t>() : nullptr;
  int64_t& runs = *args.results.back().as<int64_t>();
  DispatchEquality(args.operands[0].spec.dtype, [&]<typename T>() {
    const T* input = args.operands[0].as<T>();
    T* values = args.results[0].as<T>();
    const Compaction heads(cpu, count, BeginsRun<T>{input, distinct_nans});
    runs = heads.total();
    heads.VisitChosen([=](int64_t position, int64_t run) {
      values[run] = input[position];
      if (lengths != nullptr) lengths[run] = position;
    });
  });
  // Each run's start becomes the distance to the next.
  for (int64_t run = 0; counts && run < runs; ++run) {
    lengths[run] = (run + 1 < runs ? lengths[run + 1] : count) - lengths[run];
  }
  return absl::OkStatus();
}

}  // namespace gpulane
