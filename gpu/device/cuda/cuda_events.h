#pragma once

#include <memory>
#include <vector>

#include "base/mutex.h"
#include "gpu/device/cuda/cuda_handles.h"
#include "gpu/device/lane.h"

namespace gpulane {

// The events of one device. They are reused, and share a clock. Safe from any thread.
class CudaEvents {
 public:
  static absl::StatusOr<std::unique_ptr<CudaEvents>> Create(int ordinal);

  // The device must be the thread's current one.
  absl::StatusOr<std::unique_ptr<Event>> Record(cudaStream_t stream);

  // `event` came from Record().
  static cudaEvent_t HandleOf(const Event& event);

 private:
  class CudaEvent;

  CudaEvents(int ordinal, StreamHandle stream) : ordinal_(ordinal), stream_(std::move(stream)) {}

  absl::StatusOr<EventHandle> Take();
  void Return(EventHandle event);
  absl::StatusOr<double> Timestamp(cudaEvent_t event);
  absl::Status MoveOrigin() ABSL_EXCLUSIVE_LOCKS_REQUIRED(clock_mutex_);

  const int ordinal_;

  Mutex idle_mutex_;
  std::vector<EventHandle> idle_ ABSL_GUARDED_BY(idle_mutex_);

  // The clock reads `origin_ms_` at `origin_`.
  Mutex clock_mutex_;
  const StreamHandle stream_;
  EventHandle origin_ ABSL_GUARDED_BY(clock_mutex_);
  double origin_ms_ ABSL_GUARDED_BY(clock_mutex_) = 0;
};

}  // namespace gpulane
