#pragma once

#include <map>
#include <memory>

#include "base/identity.h"
#include "base/mutex.h"
#include "gpu/plan/plan.h"

namespace gpulane {

// An array on a device that outlives jobs. It is filled once, by ranges of bytes, and cannot be
// read before that, so nobody sees what its memory held earlier. Safe from any thread.
class StoredArray {
 public:
  StoredArray(ArraySpec spec, ExternalMemory memory, bool filled);

  const ArraySpec& spec() const { return spec_; }
  int device() const { return memory_.device; }
  int64_t missing_bytes() const;

  // Checks that so many bytes from `offset` lie within it. With no `length`, they go to its end.
  absl::StatusOr<Range> RangeOf(int64_t offset, std::optional<int64_t> length) const;

  // Its memory from a byte on, if it is complete. That stays valid whatever becomes of the array.
  absl::StatusOr<ExternalMemory> Read(int64_t offset = 0) const;

  // The memory of a range to fill, unless some of that is filled or being filled. Then call
  // EndFill() once, when the device is done. A range that was not `filled` can be claimed again.
  absl::StatusOr<ExternalMemory> BeginFill(Range range);
  void EndFill(Range range, bool filled);

  // Whether a job holds its memory.
  bool in_use() const { return memory_.address.use_count() > 1; }

 private:
  struct Claim {
    int64_t end;
    bool filled;
  };

  const ArraySpec spec_;
  const ExternalMemory memory_;
  const uint64_t identity_ = NewIdentity();

  mutable Mutex mutex_;
  int64_t missing_ ABSL_GUARDED_BY(mutex_);
  // By their first byte. Neighbours that are filled are merged.
  std::map<int64_t, Claim> claims_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane
