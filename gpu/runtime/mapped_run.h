// A tiny job spends its time in the driver's calls and not on its data. So its kernels work
// straight on one slot, which the device can reach: nothing is allocated, and nothing is copied by
// the device.
#pragma once

#include "gpu/runtime/job.h"
#include "gpu/runtime/lane_crew.h"
#include "gpu/runtime/slot_pool.h"

namespace gpulane {

// Whether `job` has all of its data at hand, and only kernels that touch each element once. Others
// would pay for crossing the bus again and again.
bool RunsMapped(const Job& job);

// Runs all of such a job, in place of Job::Start() and any Burst. When this returns, with any
// status, the device has no work for it.
absl::Status RunMapped(Job& job, LanePool& lanes, SlotPool& slots);

}  // namespace gpulane
