#pragma once

#include <deque>

#include "gpu/exec/job.h"
#include "gpu/exec/lane_group.h"

namespace gpulane {

// A burst's copies from and to the Windows of its job, if that has any. The caller waits for each
// piece, so it is told of them one by one.
class WindowCopies {
 public:
  WindowCopies(Job& job, LaneGroup& lanes)
      : job_(job), windows_(job.request.windows.get()), lanes_(lanes) {}

  // Queues one piece of input, and tells whether there was one.
  absl::StatusOr<bool> CopyIn(int64_t max_bytes);

  // Queues what is ready of an output and has room, and tells whether there was any.
  absl::StatusOr<bool> CopyOut(Job::Readback& output, int64_t ready_bytes);

  bool in_flight() const { return !inward_.empty() || !outward_.empty(); }

  // Tells of the copies that are done. If there is none yet, it waits for one.
  absl::Status Retire();

 private:
  struct Copy {
    const Event* done;
    int64_t bytes;
  };

  Job& job_;
  Windows* const windows_;
  LaneGroup& lanes_;
  std::deque<Copy> inward_;
  std::deque<Copy> outward_;
};

}  // namespace gpulane
