#pragma once

#include <cstdint>
#include <string>
#include <vector>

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

  std::vector<int64_t> buffer_bytes;
  // Their sum: all the device memory that the job needs.
  int64_t device_bytes = 0;
  // The part of that which kept outputs take with them.
  int64_t kept_bytes = 0;

  double TotalWork() const;
};

// One kernel's method and work, with no buffer yet. Fails if the device lacks an algorithm that the
// plan names.
absl::StatusOr<Placement::Kernel> ChooseMethod(const Plan& plan, const Plan::Kernel& kernel,
                                               const Device& device);

absl::StatusOr<Placement> Place(const Plan& plan, const Device& device);

// For each step, as StepReport.algorithm in proto/gpulane/v1/report.proto.
std::vector<std::string> AlgorithmsOf(const Plan& plan, const Placement& placement);

}  // namespace gpulane
