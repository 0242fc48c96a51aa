#pragma once

#include <memory>
#include <vector>

#include "gpu/schedule/scheduler.h"

namespace gpulane {

// What one job may ask for.
struct JobLimits {
  int rank = kMaxRank;
  int64_t array_bytes = 256 * kGiB;
  // As Cost::Work() counts it.
  double work = 1e14;
  // On a worker, and not in a queue or waiting for its caller. 0 means any time.
  Clock::duration run_time{};
};

struct RuntimeOptions {
  // For each device.
  int lanes = 12;
  int64_t pinned_bytes = 512 * kMiB;
  // How long it has to be idle before it gives its unused memory back. 0 means never.
  Clock::duration release_after{};
  QueueLimits queue;
  JobLimits job;
};

// How a job would run now.
struct Estimate {
  // Lives as long as the Runtime.
  const DeviceInfo* device;
  Placement placement;
  // ResourceExhausted if it is past a limit, or else OK.
  absl::Status refusal;
};

// Runs jobs on a set of devices. Safe from any thread. Destroying it cancels the jobs that are
// left and waits for them.
class Runtime {
 public:
  // `devices` has at least one.
  static absl::StatusOr<std::unique_ptr<Runtime>> Create(
      std::vector<std::unique_ptr<Device>> devices, const RuntimeOptions& options);

  ~Runtime();

  // As Device's, for all devices.
  absl::StatusOr<Buffer> Pin(void* memory, int64_t bytes) {
    return schedulers_[0]->device().Pin(memory, bytes);
  }

  // Gives the job to the device that it names, or that has its exported memory or most of its
  // stored inputs, or else the least loaded that it fits, or refuses it. It does not wait in any
  // queue. If it accepts, `request.done` runs exactly once, perhaps before it returns.
  absl::StatusOr<JobHandle> Submit(JobRequest request);

  // What Submit() would make of the request, which needs no source, sink or `done`. It runs
  // nothing.
  absl::StatusOr<Estimate> Describe(const JobRequest& request) const;

  // The fault of any device that has had one.
  absl::Status Probe() const;

  // Call it often, for RuntimeOptions::release_after.
  void ReleaseIdleMemory();

  int device_count() const { return static_cast<int>(schedulers_.size()); }
  const DeviceInfo& info(int device) const { return schedulers_[device]->info(); }
  Usage usage(int device) const { return schedulers_[device]->usage(); }
  // That of the device that has least.
  int64_t least_memory_budget() const;
  const RuntimeOptions& options() const { return options_; }

 private:
  explicit Runtime(const RuntimeOptions& options);

  // Its `refusal` has only the limits of one job, and not those of admission.
  absl::StatusOr<Estimate> ChooseDevice(const JobRequest& request) const;

  const RuntimeOptions options_;
  // They copy between messages and slots.
  ThreadPool copiers_;
  std::vector<std::unique_ptr<Scheduler>> schedulers_;
};

}  // namespace gpulane
