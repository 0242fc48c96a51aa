#include "gpu/exec/lane_group.h"

#include <span>
#include <utility>

#include "base/status_macros.h"

namespace gpulane {

LaneGroup::LaneGroup(LanePool& pool, Mode mode) : mode_(mode) {
  lanes_[PositionOf(Activity::kKernel)] = std::move(pool.general.AcquireUpTo(1)[0]);
  if (mode != Mode::kOverlap) return;
  lanes_[PositionOf(Activity::kCopyIn)] = pool.inbound.TryAcquire();
  lanes_[PositionOf(Activity::kCopyOut)] = pool.outbound.TryAcquire();
}

absl::StatusOr<const Event*> LaneGroup::Queue(Activity activity, Range steps,
                                              absl::FunctionRef<absl::Status(Lane&)> work) {
  const auto index = PositionOf(activity);
  auto& [number, lane] = LaneFor(index);
  for (const Event*& earlier : owed_[index]) {
    if (earlier != nullptr) RETURN_IF_ERROR(lane->After(*std::exchange(earlier, nullptr)));
  }

  Work& queued = queued_.emplace_back(activity, number, steps);
  queued.begin = std::move(last_end_);
  if (queued.begin == nullptr) {
    ASSIGN_OR_RETURN(queued.begin, lane->Record());
  }
  RETURN_IF_ERROR(work(*lane));
  ASSIGN_OR_RETURN(queued.end, lane->Record());
  if (mode_ == Mode::kBackToBack) last_end_ = queued.end;

  for (size_t later = index + 1; later < kActivities; ++later) {
    if (LaneFor(later).number != number) owed_[later][index] = queued.end.get();
  }
  return queued.end.get();
}

absl::Status LaneGroup::Drain() {
  last_end_ = nullptr;
  absl::Status status;
  for (const LaneLease& leased : lanes_) {
    if (leased != nullptr) status.Update(leased->lane->Drain());
  }
  return status;
}

absl::Status LaneGroup::AddTimes(Range calls, Report& report, bool timeline) const {
  for (const Work& work : std::span(queued_).subspan(calls.begin, calls.size())) {
    // It could not be queued.
    if (work.end == nullptr) continue;
    ASSIGN_OR_RETURN(const double duration, work.end->MillisecondsSince(*work.begin));
    switch (work.activity) {
      case Activity::kCopyIn: report.copy_in_ms += duration; break;
      case Activity::kCopyOut: report.copy_out_ms += duration; break;
      case Activity::kKernel:
        report.kernel_ms += duration;
        for (int64_t step = work.steps.begin; step < work.steps.end; ++step) {
          report.steps[step].kernel_ms += duration / static_cast<double>(work.steps.size());
        }
    }
    if (timeline && report.timeline.size() < Report::kMaxSpans) {
      ASSIGN_OR_RETURN(const double start, work.begin->Timestamp());
      report.timeline.push_back(
          {work.activity, work.lane, static_cast<int>(work.steps.begin), start, duration});
    }
  }
  return absl::OkStatus();
}

}  // namespace gpulane
