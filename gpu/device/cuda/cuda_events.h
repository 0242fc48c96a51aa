#pragma once

#include <memory>
#include <mutex>
#include <vector>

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
  absl::Status MoveOrigin();

  const int ordinal_;

  std::mutex idle_mutex_;
  std::vector<EventHandle> idle_;

  // The clock reads `origin_ms_` at `origin_`.
  std::mutex clock_mutex_;
  const StreamHandle stream_;
  EventHandle origin_;
  double origin_ms_ = 0;
};

}  // namespace gpulane
