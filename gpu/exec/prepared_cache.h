#pragma once

#include <atomic>
#include <memory>

#include "base/bounded_cache.h"
#include "gpu/exec/job.h"

namespace gpulane {

// Keeps on one device what kernels prepare from an operand that never changes, such as the spectrum
// of a mask, for later jobs of the same plan. A plan has one owner, so no two owners share any.
// Admission does not count this memory. Safe from any thread.
class PreparedCache {
 public:
  // `device` must outlive it.
  explicit PreparedCache(Device& device);

  // Before a job's first launch. Gives its kernels what they prepared before, or else memory to
  // prepare in if there is room.
  void Lend(Job& job);

  // After the job has succeeded.
  void Keep(const Job& job);

  void Clear() { buffers_.Clear(); }

 private:
  std::shared_ptr<const Buffer> Allocate(int64_t bytes);

  Device& device_;
  // Of all buffers, with those that only jobs hold.
  std::atomic<int64_t> allocated_ = 0;
  BoundedCache<Buffer> buffers_;
};

}  // namespace gpulane
