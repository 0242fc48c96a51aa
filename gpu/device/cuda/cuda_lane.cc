#include "gpu/device/cuda/cuda_lane.h"

#include <utility>

namespace gpulane {
namespace {

// Lanes pass between threads, and CUDA's current device belongs to the thread, so each call that
// queues work sets it.
class CudaLane final : public Lane {
 public:
  CudaLane(int ordinal, StreamHandle stream, CudaEvents& events, CudaContext context)
      : ordinal_(ordinal), stream_(std::move(stream)), events_(events), context_(context) {
    context_.stream = stream_.get();
  }

  absl::Status CopyIn(void* device, const void* host, int64_t bytes) override {
    return Copy(device, host, bytes, cudaMemcpyDefault);
  }

  absl::Status CopyOut(void* host, const void* device, int64_t bytes) override {
    return Copy(host, device, bytes, cudaMemcpyDeviceToHost);
  }

  absl::Status Launch(const Op& op, const KernelArgs& args) override {
    RETURN_IF_CUDA_ERROR(cudaSetDevice(ordinal_));
    return op.Run(context_, args);
  }

  absl::StatusOr<std::unique_ptr<Event>> Record() override {
    RETURN_IF_CUDA_ERROR(cudaSetDevice(ordinal_));
    return events_.Record(stream_.get());
  }

  absl::Status After(const Event& event) override {
    return CudaStatus(cudaStreamWaitEvent(stream_.get(), CudaEvents::HandleOf(event)),
                      "cudaStreamWaitEvent");
  }

  absl::Status Drain() override {
    return CudaStatus(cudaStreamSynchronize(stream_.get()), "cudaStreamSynchronize");
  }

 private:
  absl::Status Copy(void* to, const void* from, int64_t bytes, cudaMemcpyKind kind) {
    RETURN_IF_CUDA_ERROR(cudaSetDevice(ordinal_));
    return CudaStatus(cudaMemcpyAsync(to, from, bytes, kind, stream_.get()), "cudaMemcpyAsync");
  }

  const int ordinal_;
  const StreamHandle stream_;
  CudaEvents& events_;
  CudaContext context_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Lane>> NewCudaLane(int ordinal, CudaEvents& events,
                                                  CudaContext context) {
  ASSIGN_OR_RETURN(StreamHandle stream, NewStream(ordinal));
  return std::make_unique<CudaLane>(ordinal, std::move(stream), events, context);
}

}  // namespace gpulane
