#pragma once

#include <cstdint>
#include <vector>

#include "gpu/device/device.h"
#include "gpu/runtime/plan.h"

namespace gpulane {

// How one device would run a Plan.
struct Placement {
  // One for each kernel.
  std::vector<Method> methods;
  // Kernels run one after another, so they share their scratch memory.
  int64_t scratch_bytes = 0;
  // All the device memory that the job needs.
  int64_t device_bytes = 0;
};

// Fails if the device lacks an algorithm that the plan names.
absl::StatusOr<Placement> Place(const Plan& plan, const Device& device);

}  // namespace gpulane
