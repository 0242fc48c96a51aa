#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "base/byte_size.h"
#include "base/clock.h"
#include "gpu/schedule/fair_queue.h"
#include "gpu/schedule/quota.h"

namespace gpulane {

using JobId = int64_t;

struct QueueLimits {
  // Jobs that may wait for memory, and the host memory that they may hold.
  int jobs = 1024;
  int64_t bytes = 4 * kGiB;
  // Jobs that may have their memory at once, however little they need.
  int running = 256;
  // Device memory that stored arrays may hold. The default is half of it.
  std::optional<int64_t> stored_bytes;
  // As Quota's, of each of these, of the device's memory and of its workers.
  int caller_share = Quota::kDefaultShare;
};

// Decides when each job gets its share of one device's memory: all that it needs, at once.
//
// Large jobs go in order, with callers taking turns. Small ones have a reserve that large ones
// never take, and may overtake. Once the next large job has waited for kMaxOvertakeTime, small ones
// keep to their reserve, so its turn always comes. Not thread-safe.
class Admission {
 public:
  static constexpr std::chrono::milliseconds kMaxOvertakeTime{100};

  struct Demand {
    int64_t device_bytes = 0;
    int64_t host_bytes = 0;
    // The part of `device_bytes` that stays stored if the job succeeds.
    int64_t kept_bytes = 0;
    // It may wait however full the queue is.
    bool continues = false;
    bool flows = false;
    // As JobRequest's.
    std::string caller;
    std::string owner;
  };

  Admission(int64_t budget, QueueLimits limits);

  // ResourceExhausted if no wait would make room for such a job.
  absl::Status CheckCanRun(const Demand& demand) const;

  // Takes a job, or refuses it: as above, or Unavailable if it would have to wait and the queue is
  // full.
  absl::Status Enqueue(JobId id, Demand demand, Clock::time_point now);

  // Forgets a job, waiting or admitted. If it `succeeded`, what it keeps counts until Unstore().
  void Remove(JobId id, bool succeeded = false);
  void Unstore(std::string_view owner, int64_t bytes);

  // Forgets the waiting jobs that arrays stored since they came have left no room for.
  std::vector<std::pair<JobId, absl::Status>> Evict();

  // The jobs that now have their memory. Call it after each of the above.
  std::vector<JobId> Admit(Clock::time_point now);

  int64_t max_job_bytes() const { return budget_ - reserve_ - stored_; }
  int64_t stored_bytes() const { return stored_; }
  int64_t max_stored_bytes() const { return promised_.limit(); }
  int64_t reserved_bytes() const { return small_.reserved + large_.reserved; }
  int running() const { return static_cast<int>(running_.held()); }
  int queued() const { return static_cast<int>(queued_.held()); }

 private:
  struct Ticket {
    Demand demand;
    Clock::time_point since;
    bool admitted = false;
  };

  struct SizeClass {
    FairQueue<JobId> waiting;
    int64_t reserved = 0;
  };

  bool IsSmall(int64_t bytes) const { return bytes <= reserve_ / 4; }
  SizeClass& ClassOf(int64_t bytes) { return IsSmall(bytes) ? small_ : large_; }
  absl::Status CheckCanFit(const Demand& demand) const;
  absl::Status CheckCanWait(const Demand& demand) const;
  bool WithinShare(const Demand& demand) const;
  const JobId* NextOf(const SizeClass& size) const;
  bool Fits(int64_t bytes, Clock::time_point now) const;
  // With a `sign` of 1 or -1, counts a job in or out of those that wait or those that run.
  void Count(const Ticket& ticket, int sign);

  const int64_t budget_;
  const int64_t reserve_;
  int64_t stored_ = 0;
  // Since the last Evict().
  bool stored_more_ = false;
  // By owner: what is stored, and what unfinished jobs will keep.
  Quota promised_;
  Quota queued_;
  Quota queued_bytes_;
  Quota running_;
  Quota large_bytes_;
  SizeClass small_;
  SizeClass large_;
  absl::flat_hash_map<JobId, Ticket> tickets_;
};

}  // namespace gpulane
