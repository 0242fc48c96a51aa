#pragma once

#include <memory>
#include <vector>

#include "gpu/device/device.h"
#include "gpu/exec/lease_pool.h"

namespace gpulane {

struct NumberedLane {
  int number;
  std::unique_ptr<Lane> lane;
};
using LaneLease = LeasePool<NumberedLane>::Lease;

// A device's lanes. Safe from any thread.
//
// Some do nothing but copy one way. On an H100, two streams that have each copied in both
// directions take turns, as if on one copy engine, and no longer overlap.
struct LanePool {
  // With `count` for any work, and a third as many for each direction.
  static absl::StatusOr<std::unique_ptr<LanePool>> Create(Device& device, int count);

  LeasePool<NumberedLane> general;
  LeasePool<NumberedLane> inbound;
  LeasePool<NumberedLane> outbound;
};

}  // namespace gpulane
