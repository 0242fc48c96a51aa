#include "gpu/device/cuda/cuda_events.h"

#include <utility>

namespace gpulane {
namespace {

// Made at start-up: enough for a few large jobs at once.
constexpr int kInitialEvents = 4096;

// CUDA gives intervals as floats, which keep a microsecond only up to 8 seconds.
constexpr double kOriginLifetimeMs = 4000;

absl::StatusOr<EventHandle> NewEvent(int ordinal) {
  cudaEvent_t event = nullptr;
  RETURN_IF_CUDA_ERROR(cudaEventCreate(&event));
  return EventHandle(event, {ordinal});
}

absl::StatusOr<double> Elapsed(cudaEvent_t from, cudaEvent_t to) {
  float milliseconds = 0;
  RETURN_IF_CUDA_ERROR(cudaEventElapsedTime(&milliseconds, from, to));
  return milliseconds;
}

}  // namespace

class CudaEvents::CudaEvent final : public Event {
 public:
  CudaEvent(CudaEvents& owner, EventHandle handle) : owner_(owner), handle_(std::move(handle)) {}
  ~CudaEvent() override { owner_.Return(std::move(handle_)); }

  cudaEvent_t handle() const { return handle_.get(); }

  absl::Status Wait() const override {
    RETURN_IF_ERROR(UseGpu(owner_.ordinal_));
    return CudaStatus(cudaEventSynchronize(handle()), "cudaEventSynchronize");
  }

  bool Reached() const override {
    return !UseGpu(owner_.ordinal_).ok() || cudaEventQuery(handle()) != cudaErrorNotReady;
  }

  absl::StatusOr<double> MillisecondsSince(const Event& earlier) const override {
    RETURN_IF_ERROR(UseGpu(owner_.ordinal_));
    return Elapsed(HandleOf(earlier), handle());
  }

  absl::StatusOr<double> Timestamp() const override { return owner_.Timestamp(handle()); }

 private:
  CudaEvents& owner_;
  EventHandle handle_;
};

absl::StatusOr<std::unique_ptr<CudaEvents>> CudaEvents::Create(int ordinal) {
  ASSIGN_OR_RETURN(StreamHandle stream, NewStream(ordinal));
  std::unique_ptr<CudaEvents> events(new CudaEvents(ordinal, std::move(stream)));
  for (int i = 0; i < kInitialEvents; ++i) {
    ASSIGN_OR_RETURN(EventHandle event, NewEvent(ordinal));
    events->Return(std::move(event));
  }
  const MutexLock lock(events->clock_mutex_);
  RETURN_IF_ERROR(events->MoveOrigin());
  return events;
}

absl::StatusOr<std::unique_ptr<Event>> CudaEvents::Record(cudaStream_t stream) {
  ASSIGN_OR_RETURN(EventHandle handle, Take());
  RETURN_IF_CUDA_ERROR(cudaEventRecord(handle.get(), stream));
  return std::make_unique<CudaEvent>(*this, std::move(handle));
}

cudaEvent_t CudaEvents::HandleOf(const Event& event) {
  return static_cast<const CudaEvent&>(event).handle();
}

absl::StatusOr<EventHandle> CudaEvents::Take() {
  const MutexLock lock(idle_mutex_);
  if (idle_.empty()) return NewEvent(ordinal_);
  EventHandle event = std::move(idle_.back());
  idle_.pop_back();
  return event;
}

void CudaEvents::Return(EventHandle event) {
  const MutexLock lock(idle_mutex_);
  idle_.push_back(std::move(event));
}

absl::StatusOr<double> CudaEvents::Timestamp(cudaEvent_t event) {
  RETURN_IF_ERROR(UseGpu(ordinal_));
  const MutexLock lock(clock_mutex_);
  ASSIGN_OR_RETURN(double since_origin, Elapsed(origin_.get(), event));
  if (since_origin > kOriginLifetimeMs) {
    RETURN_IF_ERROR(MoveOrigin());
    ASSIGN_OR_RETURN(since_origin, Elapsed(origin_.get(), event));
  }
  return origin_ms_ + since_origin;
}

absl::Status CudaEvents::MoveOrigin() {
  ASSIGN_OR_RETURN(EventHandle now, Take());
  RETURN_IF_CUDA_ERROR(cudaEventRecord(now.get(), stream_.get()));
  RETURN_IF_CUDA_ERROR(cudaEventSynchronize(now.get()));
  if (origin_) {
    ASSIGN_OR_RETURN(const double step, Elapsed(origin_.get(), now.get()));
    origin_ms_ += step;
    Return(std::move(origin_));
  }
  origin_ = std::move(now);
  return absl::OkStatus();
}

}  // namespace gpulane
