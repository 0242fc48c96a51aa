#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/identity.h"
#include "base/mutex.h"
#include "gpu/device/device.h"
#include "gpu/plan/plan.h"

namespace gpulane {

// How one device would run a Plan.
//
// Kernels run in overlap groups. Those of one group take turns on each piece of their input as it
// arrives, so all of their values are in use together. A group begins once the one before is queued
// whole, and then takes over the buffers of values that nothing reads any more.
struct Placement {
  // Stands for no buffer, where there is nothing to hold.
  static constexpr int kNone = -1;

  struct Kernel {
    Method method;
    // As Cost::Work() gives it.
    double work = 0;
    int overlap_group = 0;
    int scratch = kNone;
  };

  // For each of the plan's kernels and values.
  std::vector<Kernel> kernels;
  std::vector<int> buffer_of;
  // The value in whose memory it lies: itself, unless a kernel leaves it in place.
  std::vector<ValueId> home_of;
  // Whether it lies at its Plan::Value::LocationOn(), and not in a buffer.
  std::vector<bool> external;

  std::vector<int64_t> buffer_bytes;
  // Their sum: all the device memory that the job needs.
  int64_t device_bytes = 0;
  // The part of that which kept outputs take with them.
  int64_t kept_bytes = 0;

  // The rest, which is one allocation.
  int64_t shared_bytes() const { return device_bytes - kept_bytes; }

  double TotalWork() const;
  // With all that its kernels may charge as they run.
  double WorkAtWorst() const;
};

// One kernel's method and work, with no buffer yet. Fails if the device lacks an algorithm that the
// plan names.
absl::StatusOr<Placement::Kernel> ChooseMethod(const Plan& plan, const Plan::Kernel& kernel,
                                               const Device& device);

absl::StatusOr<Placement> Place(const Plan& plan, const Device& device);

// The placements of one plan, each made when a device is first asked. Safe from any thread.
class Placements {
 public:
  // As Place(). Every `plan` is a copy of the same, with its origins and targets on the same
  // devices, and exported and aligned alike.
  absl::StatusOr<Placement> On(const Plan& plan, const Device& device);

  // Tells its plan from all others.
  uint64_t identity() const { return identity_; }

 private:
  const uint64_t identity_ = NewIdentity();

  Mutex mutex_;
  absl::flat_hash_map<int, Placement> by_device_ ABSL_GUARDED_BY(mutex_);
};

// For each step, as StepReport.algorithm in proto/gpulane/v1/report.proto.
std::vector<std::string> AlgorithmsOf(const Plan& plan, const Placement& placement);

}  // namespace gpulane
