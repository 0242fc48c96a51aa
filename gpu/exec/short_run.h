// A tiny job spends its time in the driver's calls and not on its data. So all of it is queued at
// once, and several share a slot, a lane and one wait. Elementwise kernels even work straight on
// that slot, which the device can reach. Others would pay for crossing the bus again and again.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "gpu/exec/job.h"
#include "gpu/exec/lane_group.h"
#include "gpu/exec/slot_pool.h"

namespace gpulane {

inline constexpr int kMaxShortJobs = 8;
// Of a batch too. Some tens of microseconds on a GPU, and at worst a few milliseconds on one core.
inline constexpr double kMaxShortWork = 5e7;

// How much of a slot `job` takes, if it is tiny and has all of its data at hand.
std::optional<int64_t> ShortRunBytes(const Job& job);

// Runs all of some such jobs, which fit one slot together, in place of Job::Start() and any Burst.
// Gives each one's outcome. Only a failure of the device is shared. When this returns, the device
// has no work for them.
std::vector<absl::Status> RunShort(std::span<Job* const> jobs, Device& device, LanePool& pool,
                                   SlotPool& slots);

}  // namespace gpulane
