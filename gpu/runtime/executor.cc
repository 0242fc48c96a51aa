#include "gpu/runtime/executor.h"

#include <utility>

#include "base/status_macros.h"

namespace gpulane {

absl::StatusOr<std::unique_ptr<Executor>> Executor::Create(std::unique_ptr<Device> device,
                                                           int lanes, int64_t pinned_bytes,
                                                           ThreadPool& copiers) {
  std::vector<NumberedLane> numbered(lanes);
  for (int number = 0; number < lanes; ++number) {
    numbered[number].number = number;
    ASSIGN_OR_RETURN(numbered[number].lane, device->NewLane());
  }
  ASSIGN_OR_RETURN(std::shared_ptr<SlotPool> slots,
                   Within("--pinned-memory", SlotPool::Create(*device, pinned_bytes)));
  return std::unique_ptr<Executor>(
      new Executor(std::move(device), std::move(numbered), std::move(slots), copiers));
}

absl::StatusOr<Progress> Executor::Advance(Job& job) {
  RETURN_IF_ERROR(job.Interruption());
  RETURN_IF_ERROR(job.Start(*device_));
  return Burst(job, lanes_, *slots_, copiers_).Run();
}

}  // namespace gpulane
