#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/cord.h"
#include "base/byte_size.h"
#include "base/mutex.h"
#include "gpu/device/device.h"
#include "gpu/exec/lease_pool.h"

namespace gpulane {

inline constexpr int64_t kSlotBytes = 2 * kMiB;

// kSlotBytes of pinned memory.
using Slot = LeasePool<char*>::Lease;

// The pinned memory through which all data passes, in slots of one size so that no array's size
// can exhaust it. Safe from any thread.
class SlotPool : public std::enable_shared_from_this<SlotPool> {
 public:
  // Pins `bytes`, rounded down to whole slots, and at least one.
  static absl::StatusOr<std::shared_ptr<SlotPool>> Create(Device& device, int64_t bytes);

  // As LeasePool's.
  std::vector<Slot> AcquireUpTo(int wanted) { return slots_.AcquireUpTo(wanted); }

  // Makes the first `bytes` of `slot` a Cord, without a copy, and puts another slot in its place.
  // A reader may keep that Cord for as long as it likes, even past the pool's owner. So this
  // declines, leaving `slot` alone, once half of the slots are lent, or a quarter to `caller`.
  std::optional<absl::Cord> TryLend(Slot& slot, int64_t bytes, const std::string& caller);

  int64_t bytes() const { return slots_.size() * kSlotBytes; }
  int64_t bytes_in_use() const { return slots_.in_use() * kSlotBytes; }

 private:
  SlotPool(Buffer memory, std::vector<char*> slots)
      : memory_(std::move(memory)), slots_(std::move(slots)) {}

  void EndLoan(const std::string& caller);

  const Buffer memory_;
  LeasePool<char*> slots_;

  Mutex mutex_;
  int lent_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_map<std::string, int> lent_by_caller_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane
