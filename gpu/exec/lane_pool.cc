#include "gpu/exec/lane_pool.h"

#include <array>
#include <utility>

#include "base/status_macros.h"
#include "gpu/array/host_device.h"

namespace gpulane {

absl::StatusOr<std::unique_ptr<LanePool>> LanePool::Create(Device& device, int count) {
  std::array<std::vector<NumberedLane>, 3> kinds;
  int number = 0;
  for (std::vector<NumberedLane>& kind : kinds) {
    kind.resize(number == 0 ? count : CeilDiv(count, 3));
    for (NumberedLane& each : kind) {
      each.number = number++;
      ASSIGN_OR_RETURN(each.lane, device.NewLane());
    }
  }
  using Pool = LeasePool<NumberedLane>;
  return std::unique_ptr<LanePool>(new LanePool{
      Pool(std::move(kinds[0])), Pool(std::move(kinds[1])), Pool(std::move(kinds[2]))});
}

}  // namespace gpulane
