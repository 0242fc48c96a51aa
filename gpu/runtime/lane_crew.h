#pragma once

#include <array>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "gpu/device/lane.h"
#include "gpu/runtime/lease_pool.h"
#include "gpu/runtime/report.h"

namespace gpulane {

struct NumberedLane {
  int number;
  std::unique_ptr<Lane> lane;
};
using LanePool = LeasePool<NumberedLane>;

// One to three leased lanes that share out a job's copies in, kernels and copies out. It keeps
// those in order, and times each with events.
class LaneCrew {
 public:
  explicit LaneCrew(std::vector<LanePool::Lease> lanes) : lanes_(std::move(lanes)) {}

  // Lets `work` queue on the activity's lane, behind all earlier work of the activities before it:
  // kernels follow copies in, and copies out follow both. Gives the event at its end, which lives
  // as long as the crew. Kernels alone have `steps`, which share their time.
  absl::StatusOr<const Event*> Queue(Activity activity, Range steps,
                                     absl::FunctionRef<absl::Status(Lane&)> work);

  // Waits until the lanes are idle, whatever has failed. Call it before dropping the crew.
  absl::Status Drain();

  // After Drain(), adds the times to `report`.
  absl::Status AddTimes(Report& report, bool timeline) const;

 private:
  static constexpr size_t kActivities = 3;

  struct Work {
    Activity activity;
    int lane;
    Range steps;
    std::unique_ptr<Event> begin;
    std::unique_ptr<Event> end;
  };

  NumberedLane& LaneFor(size_t activity) const {
    return *lanes_[std::min(activity, lanes_.size() - 1)];
  }

  std::vector<LanePool::Lease> lanes_;
  std::vector<Work> queued_;
  // [a][b] is the end of activity b's latest work, if activity a has yet to wait for it.
  std::array<std::array<const Event*, kActivities>, kActivities> owed_ = {};
};

}  // namespace gpulane
