#pragma once

#include <memory>

#include "base/thread_pool.h"
#include "gpu/device/device.h"
#include "gpu/exec/burst.h"
#include "gpu/exec/prepared_cache.h"
#include "gpu/exec/short_run.h"

namespace gpulane {

// Runs jobs on one device, over its pools of lanes and slots. Safe from any thread.
class Executor {
 public:
  // `copiers` must outlive it.
  static absl::StatusOr<std::unique_ptr<Executor>> Create(std::unique_ptr<Device> device, int lanes,
                                                          int64_t pinned_bytes,
                                                          ThreadPool& copiers);

  // Takes `job` as far as it can go without waiting for its caller. When this returns, with any
  // status, the device has no work for the job.
  absl::StatusOr<BurstOutcome> Advance(Job& job);

  // As RunShort().
  std::vector<absl::Status> RunBatch(std::span<Job* const> jobs);

  // As Device::ReleaseUnused(), with what kernels have prepared.
  void ReleaseUnusedMemory();

  Device& device() const { return *device_; }
  const LeasePool<NumberedLane>& lanes() const { return lanes_->general; }
  const SlotPool& slots() const { return *slots_; }

 private:
  Executor(std::unique_ptr<Device> device, std::unique_ptr<LanePool> lanes,
           std::shared_ptr<SlotPool> slots, ThreadPool& copiers)
      : device_(std::move(device)),
        lanes_(std::move(lanes)),
        slots_(std::move(slots)),
        copiers_(copiers) {}

  const std::unique_ptr<Device> device_;
  const std::unique_ptr<LanePool> lanes_;
  const std::shared_ptr<SlotPool> slots_;
  ThreadPool& copiers_;
  PreparedCache prepared_{*device_};
};

}  // namespace gpulane
