#include "gpu/exec/executor.h"

#include <utility>

#include "base/limit.h"
#include "base/status_macros.h"

namespace gpulane {

absl::StatusOr<std::unique_ptr<Executor>> Executor::Create(std::unique_ptr<Device> device,
                                                           int lanes, int64_t pinned_bytes,
                                                           ThreadPool& copiers) {
  ASSIGN_OR_RETURN(std::unique_ptr<LanePool> pool, LanePool::Create(*device, lanes));
  absl::StatusOr<std::shared_ptr<SlotPool>> slots = SlotPool::Create(*device, pinned_bytes);
  RETURN_IF_ERROR(PastLimit(Limit::kPinnedMemory, slots.status()));
  return std::unique_ptr<Executor>(
      new Executor(std::move(device), std::move(pool), *std::move(slots), copiers));
}

absl::StatusOr<BurstOutcome> Executor::Advance(Job& job) {
  RETURN_IF_ERROR(job.Interruption());
  if (!job.started()) prepared_.Lend(job);
  RETURN_IF_ERROR(job.Start(*device_));
  absl::StatusOr<BurstOutcome> outcome = Burst(job, *lanes_, *slots_, copiers_).Run();
  if (outcome.ok() && *outcome == BurstOutcome::kDone) prepared_.Keep(job);
  return outcome;
}

std::vector<absl::Status> Executor::RunBatch(std::span<Job* const> jobs) {
  for (Job* job : jobs) prepared_.Lend(*job);
  std::vector<absl::Status> outcomes = RunShort(jobs, *device_, *lanes_, *slots_);
  for (size_t i = 0; i < jobs.size(); ++i) {
    jobs[i]->PassOnKernelTime();
    if (outcomes[i].ok()) prepared_.Keep(*jobs[i]);
  }
  return outcomes;
}

void Executor::ReleaseUnusedMemory() {
  prepared_.Clear();
  device_->ReleaseUnused();
}

}  // namespace gpulane
