#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "base/byte_size.h"
#include "gpu/runtime/clock.h"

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
};

// Decides when each job gets its share of one device's memory: all that it needs, at once.
//
// Large jobs go in order. Small ones have a reserve that large ones never take, and may overtake.
// Once the first large job has waited for kPatience, small ones keep to their reserve, so its turn
// always comes. Not thread-safe.
class Admission {
 public:
  static constexpr std::chrono::milliseconds kPatience{100};

  struct Need {
    int64_t device_bytes = 0;
    int64_t host_bytes = 0;
    // The part of `device_bytes` that stays stored if the job succeeds.
    int64_t kept_bytes = 0;
    // It may wait however full the queue is.
    bool continues = false;
    bool flows = false;
  };

  Admission(int64_t budget, QueueLimits limits);

  // Takes a job, or refuses it: ResourceExhausted if it can never fit, Unavailable if it would
  // have to wait and the queue is full.
  absl::Status Enqueue(JobId id, Need need, Clock::time_point now);

  // Forgets a job, waiting or admitted. If it `succeeded`, what it keeps counts until Unstore().
  void Remove(JobId id, bool succeeded = false);
  void Unstore(int64_t bytes) { stored_ -= bytes; }

  // Forgets the waiting jobs that arrays stored since they came have left no room for.
  std::vector<std::pair<JobId, absl::Status>> Evict();

  // The jobs that now have their memory. Call it after each of the above.
  std::vector<JobId> Admit(Clock::time_point now);

  int64_t max_job_bytes() const { return budget_ - reserve_ - stored_; }
  int64_t stored_bytes() const { return stored_; }
  int64_t max_stored_bytes() const { return max_stored_; }
  int64_t reserved_bytes() const { return small_.reserved + large_.reserved; }
  int running() const { return static_cast<int>(admitted_.size()); }
  int queued() const { return static_cast<int>(small_.waiting.size() + large_.waiting.size()); }

 private:
  struct Waiter {
    JobId id;
    Need need;
    Clock::time_point since;
  };

  struct SizeClass {
    std::deque<Waiter> waiting;
    int64_t reserved = 0;
  };

  bool IsSmall(int64_t bytes) const { return bytes <= reserve_ / 4; }
  SizeClass& ClassOf(int64_t bytes) { return IsSmall(bytes) ? small_ : large_; }
  absl::Status CheckCanFit(const Need& need) const;
  bool Fits(int64_t bytes, Clock::time_point now) const;

  const int64_t budget_;
  const int64_t reserve_;
  const QueueLimits limits_;
  const int64_t max_stored_;
  int64_t stored_ = 0;
  // What unfinished jobs will keep.
  int64_t promised_ = 0;
  SizeClass small_;
  SizeClass large_;
  int64_t waiting_host_bytes_ = 0;
  absl::flat_hash_map<JobId, Need> admitted_;
};

}  // namespace gpulane
