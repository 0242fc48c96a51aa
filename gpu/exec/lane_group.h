#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "gpu/exec/lane_pool.h"
#include "gpu/exec/report.h"

namespace gpulane {

// One to three leased lanes that share out a job's copies in, kernels and copies out. It keeps
// those in order, and times each with events.
class LaneGroup {
 public:
  enum class Mode : uint8_t {
    kOneLane,
    // Also one lane for each direction of copies, if any is idle.
    kOverlap,
    // One lane, whose work is queued with no pause. One event then ends a piece and begins the
    // next.
    kBackToBack,
  };

  // Waits for a general lane.
  LaneGroup(LanePool& pool, Mode mode);

  // Lets `work` queue on the activity's lane, behind all earlier work of the activities before it:
  // kernels follow copies in, and copies out follow both. Gives the event at its end, which lives
  // as long as the group. Kernels alone have `steps`, which share their time.
  absl::StatusOr<const Event*> Queue(Activity activity, Range steps,
                                     absl::FunctionRef<absl::Status(Lane&)> work);

  // Waits until the lanes are idle, whatever has failed. Call it before dropping the group.
  absl::Status Drain();

  // How many times Queue() has been called.
  int64_t queued() const { return std::ssize(queued_); }

  // After Drain(), adds the times of those of these calls to `report`.
  absl::Status AddTimes(Range calls, Report& report, bool timeline) const;

 private:
  // Each waits for those before it. The arrays below go by the positions here.
  static constexpr std::array kOrder = {Activity::kCopyIn, Activity::kKernel, Activity::kCopyOut};
  static constexpr size_t kActivities = kOrder.size();

  static constexpr size_t PositionOf(Activity activity) {
    return std::ranges::find(kOrder, activity) - kOrder.begin();
  }

  struct Work {
    Activity activity;
    int lane;
    Range steps;
    std::shared_ptr<const Event> begin;
    std::shared_ptr<const Event> end;
  };

  NumberedLane& LaneFor(size_t activity) const {
    return *lanes_[lanes_[activity] != nullptr ? activity : PositionOf(Activity::kKernel)];
  }

  // By activity. One that has none uses that of the kernels.
  std::array<LaneLease, kActivities> lanes_;
  const Mode mode_;
  std::vector<Work> queued_;
  // With kBackToBack, the end of the last work, unless the lane has been drained since.
  std::shared_ptr<const Event> last_end_;
  // [a][b] is the end of activity b's latest work, if activity a has yet to wait for it.
  std::array<std::array<const Event*, kActivities>, kActivities> owed_ = {};
};

}  // namespace gpulane
