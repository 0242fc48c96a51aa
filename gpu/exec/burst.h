#pragma once

#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "base/thread_pool.h"
#include "gpu/exec/job.h"
#include "gpu/exec/lane_group.h"
#include "gpu/exec/slot_pool.h"
#include "gpu/exec/window_copies.h"

namespace gpulane {

enum class BurstOutcome : uint8_t {
  kDone,
  // Nothing can move until the Source has more or the Sink has room.
  kWaiting,
  // More is ready, but other jobs get a turn.
  kYielded,
};

// Does the work of one job that is ready now, on lanes and slots that it holds only meanwhile.
//
// It goes in waves. A wave gathers several pieces into slots at once. Then, for each, it queues the
// copy in, whatever kernels that makes ready, and the copies out of what those finish. So piece
// n + 1 is copied in while n is computed and n - 1 is copied out, and meanwhile the host gathers
// the next wave.
//
// A device cannot be stopped in the middle of what is queued. So a burst ends once it has queued a
// slice of work, and a long kernel is launched a slice at a time.
class Burst {
 public:
  // Waits for a lane and a slot.
  Burst(Job& job, LanePool& lanes, SlotPool& slots, ThreadPool& copiers);

  // When this returns, with any status, the device has no work for the job.
  absl::StatusOr<BurstOutcome> Run() &&;

 private:
  // A slot that a queued copy uses until `done`.
  struct Transfer {
    Slot slot;
    const Event* done = nullptr;
    int64_t bytes = 0;
    const Job::Readback* readback = nullptr;
  };

  absl::StatusOr<BurstOutcome> RunWaves();
  absl::Status RunWave();

  std::optional<std::pair<ValueId, absl::Cord>> NextArrival();
  absl::Status Upload(ValueId value, Transfer transfer);
  absl::Status FetchDirectly();
  absl::Status FetchThroughWindow();
  // The kernels whose operands are there, and then the copies of their results.
  absl::Status QueueReady();
  absl::Status LaunchReady();
  // Queues what is ready of one kernel, and tells whether it has then read all of its operands.
  absl::StatusOr<bool> Launch(int index);
  // The end of the part of `rows` that this burst still has time for.
  int64_t SliceOf(int index, Range rows) const;
  absl::Status DownloadReady();
  absl::Status Download(Job::Readback& readback, int64_t bytes);
  absl::Status CopyToPlace(Job::Readback& readback, int64_t end);
  absl::StatusOr<const Event*> CopyOut(Job::Readback& readback, char* host, int64_t bytes);
  // Hands the oldest downloads to the Sink, until `keep` are left.
  absl::Status Deliver(size_t keep);
  absl::Status Receive(const Job::Readback& readback, absl::Cord bytes);
  absl::StatusOr<Slot> TakeSlot();

  Job& job_;
  SlotPool& slot_pool_;
  ThreadPool& copiers_;
  LaneGroup lanes_;
  WindowCopies window_copies_;
  std::vector<Slot> idle_;
  // Pieces in a wave.
  const size_t width_;

  std::deque<Transfer> uploads_;
  std::deque<Transfer> downloads_;
  ValueId next_constant_ = 0;
  // Copies and launches so far, and how many more downloads this wave may start.
  int64_t moves_ = 0;
  size_t downloads_allowed_ = 0;
  double work_allowed_;
};

}  // namespace gpulane
