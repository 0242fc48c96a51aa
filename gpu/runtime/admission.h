#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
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
  };

  Admission(int64_t budget, QueueLimits limits);

  // Takes a job, or refuses it: ResourceExhausted if it can never fit, Unavailable if it would
  // have to wait and the queue is full.
  absl::Status Enqueue(JobId id, Need need, Clock::time_point now);

  // Forgets a job, waiting or admitted.
  void Remove(JobId id);

  // The jobs that now have their memory. Call it after each of the above.
  std::vector<JobId> Admit(Clock::time_point now);

  int64_t max_job_bytes() const { return budget_ - reserve_; }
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
  bool Fits(int64_t bytes, Clock::time_point now) const;

  const int64_t budget_;
  const int64_t reserve_;
  const QueueLimits limits_;
  SizeClass small_;
  SizeClass large_;
  int64_t waiting_host_bytes_ = 0;
  absl::flat_hash_map<JobId, int64_t> admitted_;
};

}  // namespace gpulane
