#pragma once

#include <map>
#include <memory>
#include <span>

#include "absl/functional/function_ref.h"
#include "base/mutex.h"
#include "client/regions/shared_region.h"

namespace gpulane::client {

// Hands out ranges of the one region through which all threads of a client pass their arrays. To
// grow, it opens a larger region, and the old one goes with its leases. Safe from any thread.
class Arena {
  struct Ranges;

 public:
  // A range, which is free again when this is dropped. It must not outlive the arena.
  class Lease {
   public:
    Lease(Arena& arena, std::shared_ptr<Ranges> ranges, std::span<char> memory)
        : arena_(arena), ranges_(std::move(ranges)), memory_(memory) {}
    Lease(Lease&&) = default;
    ~Lease();

    std::span<char> memory() const { return memory_; }
    const SharedRegion& region() const;

    // For a range in which a copy may still be landing. The arena then gives up the whole region.
    void Forfeit() const;

   private:
    Arena& arena_;
    std::shared_ptr<Ranges> ranges_;
    std::span<char> memory_;
  };

  using OpenRegion = absl::FunctionRef<absl::StatusOr<std::shared_ptr<SharedRegion>>(int64_t)>;

  // The most that a call should take if it can do with less. Others then find room too.
  int64_t FairShare();

  // Of `wanted` bytes if there is room, and otherwise of fewer, or ResourceExhausted.
  absl::StatusOr<Lease> Take(int64_t wanted, int64_t least, OpenRegion open);

  // Lets go of the region if its daemon has gone.
  void ForgetIfLost();
  // Tells whether it had one.
  bool Forget();

  // Whether any range is leased.
  bool busy();

 private:
  struct Ranges {
    const std::shared_ptr<SharedRegion> region;
    // The end of each lease by its start, under the arena's mutex.
    std::map<int64_t, int64_t> leased;
  };

  std::optional<Lease> TryTake(int64_t bytes) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status Grow(int64_t wanted, OpenRegion open) ABSL_EXCLUSIVE_LOCKS_REQUIRED(growing_);

  Mutex growing_;
  absl::Status refusal_ ABSL_GUARDED_BY(growing_);
  absl::Time refused_until_ ABSL_GUARDED_BY(growing_) = absl::InfinitePast();

  Mutex mutex_;
  std::shared_ptr<Ranges> current_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane::client
