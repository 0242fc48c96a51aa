#pragma once

#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "gpu/exec/executor.h"
#include "gpu/schedule/admission.h"

namespace gpulane {

class Scheduler;

// How a job stands. The message Job in proto/gpulane/v1/jobs.proto explains each.
struct JobStatus {
  enum class State : uint8_t { kQueued, kRunning, kWaiting };

  State state = State::kQueued;
  int device = 0;
  int64_t memory_bytes = 0;
  double progress = 0;
  std::vector<std::string_view> steps;
};

// Refers to a submitted job, and does nothing once that is done. Safe from any thread, while the
// Runtime lives. A default one refers to no job.
class JobHandle {
 public:
  JobHandle() = default;
  JobHandle(Scheduler* scheduler, JobId id) : scheduler_(scheduler), id_(id) {}

  // The job's Source has more, or its Sink has room.
  void Wake() const;

  // Ends the job with `reason`, as soon as the device is done with it. Its `done` may run inside
  // this call, so hold no lock that it takes.
  void Cancel(const absl::Status& reason) const;

  // Nothing once it is done.
  std::optional<JobStatus> Status() const;

 private:
  Scheduler* scheduler_ = nullptr;
  JobId id_ = 0;
};

// A device's limits and load. proto/gpulane/v1/device.proto explains each.
struct Usage {
  int64_t max_job_bytes = 0;
  int64_t reserved_bytes = 0;
  int lanes = 0;
  int lanes_in_use = 0;
  int64_t pinned_bytes = 0;
  int64_t pinned_in_use_bytes = 0;
  int jobs_running = 0;
  int jobs_queued = 0;
  int64_t stored_bytes = 0;
  int64_t max_stored_bytes = 0;
  int64_t held_bytes = 0;
};

// Owns the jobs of one device from submission to their end, and the workers, one for each lane,
// that run them, with callers taking turns. Tiny jobs go in batches, in which callers take turns
// too. Only a full batch begins beside another. Safe from any thread.
class Scheduler {
 public:
  Scheduler(std::unique_ptr<Executor> executor, QueueLimits limits);

  ~Scheduler() { Stop(); }

  // Cancels the jobs that are left, and waits for them. No Submit() may be under way.
  void Stop();

  Device& device() const { return executor_->device(); }

  // As Admission's.
  absl::Status CheckCanRun(const JobRequest& request, const Placement& placement) const;

  // Accepts the job or refuses it at once. Only with `run_in_submit` may it run `done` itself.
  absl::StatusOr<JobHandle> Submit(JobRequest request, Placement placement);

  const DeviceInfo& info() const { return device().info(); }
  Usage usage() const;

  // The device memory that its unfinished jobs need, and its stored arrays hold.
  int64_t load() const;

  // Gives the device's unused memory back, if it has had no job and freed no array for this long.
  void ReleaseIfIdleFor(Clock::duration time);

 private:
  friend class JobHandle;

  enum class State : uint8_t { kQueued, kRunnable, kRunning, kWaiting };

  struct Entry {
    std::unique_ptr<Job> job;
    // As ShortRunBytes() gives it. Only a tiny job has that.
    std::optional<int64_t> slot_bytes;
    State state = State::kQueued;
    // A Wake() came while it ran, so its worker may have missed something.
    bool woken = false;
    bool has_run = false;
    absl::Status cancellation;
  };

  void Wake(JobId id);
  void Cancel(JobId id, const absl::Status& reason);
  std::optional<JobStatus> StatusOf(JobId id) const;
  void Work();
  void HandOverKept(Job& job);

  void MakeRunnable(JobId id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void OfferBatch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Tells whether job `own` was admitted, which is left for this thread to run.
  bool AdmitWaiting(std::optional<JobId> own = std::nullopt) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Job& MarkRunning(JobId id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  const JobId* NextRunnable() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // These release the mutex meanwhile. The first two admit a new job, which this thread runs if it
  // can begin at once. RunTinyHere() tells whether it did.
  void RunBriefHere(JobId id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool RunTinyHere(JobId id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RunBurst(JobId id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RunBatch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ApplyOutcome(JobId id, const absl::StatusOr<BurstOutcome>& outcome)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Finish(JobId id, const absl::Status& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::unique_ptr<Executor> executor_;

  mutable Mutex mutex_;
  CondVar work_added_;
  Admission admission_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<JobId, Entry> jobs_ ABSL_GUARDED_BY(mutex_);
  // The tiny jobs wait apart, and take their turn here together, as kBatch of kTiny.
  static constexpr JobId kBatch = -1;
  static constexpr std::string_view kTiny = " tiny";
  FairQueue<JobId> runnable_ ABSL_GUARDED_BY(mutex_);
  FairQueue<JobId> tiny_ ABSL_GUARDED_BY(mutex_);
  // A batch is in `runnable_`, or is about to run in Submit().
  bool batch_offered_ ABSL_GUARDED_BY(mutex_) = false;
  int batches_running_ ABSL_GUARDED_BY(mutex_) = 0;
  // How many more of the tiny jobs were waiting when their turn came, and need not queue again.
  size_t owed_ ABSL_GUARDED_BY(mutex_) = 0;
  Quota bursts_ ABSL_GUARDED_BY(mutex_);
  JobId next_id_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t load_ ABSL_GUARDED_BY(mutex_) = 0;
  // Nothing if its memory has been released since.
  std::optional<Clock::time_point> last_used_ ABSL_GUARDED_BY(mutex_) = Clock::now();
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::thread> workers_;
};

}  // namespace gpulane
