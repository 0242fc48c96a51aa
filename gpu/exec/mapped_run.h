// A tiny job spends its time in the driver's calls and not on its data. So its kernels work
// straight on one slot, which the device can reach: nothing is allocated, and nothing is copied by
// the device. Several share the slot, a lane and one wait.
#pragma once

#include <span>
#include <vector>

#include "gpu/exec/job.h"
#include "gpu/exec/lane_group.h"
#include "gpu/exec/slot_pool.h"

namespace gpulane {

inline constexpr int kMaxMappedJobs = 16;

// Whether `job` has all of its data at hand, and only kernels that touch each element once. Others
// would pay for crossing the bus again and again.
bool RunsMapped(const Job& job);

// Runs all of up to kMaxMappedJobs such jobs, in place of Job::Start() and any Burst, and gives
// each one's outcome. Only a failure of the device is shared. When this returns, it has no work for
// them.
std::vector<absl::Status> RunMapped(std::span<Job* const> jobs, LanePool& pool, SlotPool& slots);

}  // namespace gpulane
