#include "gpu/device/cuda/cuda_lane.h"

#include <utility>

namespace gpulane {
namespace {

class CudaLane final : public Lane {
 public:
  CudaLane(std::vector<int> ordinals, int index, StreamHandle stream, Buffer mailbox,
           const CudaMemory& memory, CudaEvents& events, CudaContext context)
      : ordinals_(std::move(ordinals)),
        index_(index),
        ordinal_(ordinals_[index]),
        stream_(std::move(stream)),
        mailbox_(std::move(mailbox)),
        memory_(memory),
        events_(events),
        context_(context) {
    context_.stream = stream_.get();
    context_.mailbox = mailbox_.get();
  }

  absl::Status CopyIn(void* device, const void* host, int64_t bytes) override {
    return Copy(device, host, bytes, cudaMemcpyHostToDevice);
  }

  absl::Status CopyOut(void* host, const void* device, int64_t bytes) override {
    return Copy(host, device, bytes, cudaMemcpyDeviceToHost);
  }

  // This call alone reaches another GPU's pool without peer access. Granting that access is
  // reported to make it write nothing, so none is granted, and the driver may stage the copy
  // through the host.
  absl::Status CopyFrom(int source, void* to, const void* from, int64_t bytes) override {
    if (source == index_) return Copy(to, from, bytes, cudaMemcpyDeviceToDevice);
    RETURN_IF_ERROR(Enter());
    return CudaStatus(
        cudaMemcpyPeerAsync(to, ordinal_, from, ordinals_[source], bytes, stream_.get()),
        "cudaMemcpyPeerAsync");
  }

  absl::Status Launch(const Op& op, const KernelArgs& args) override {
    RETURN_IF_ERROR(Enter());
    return op.Run(context_, args);
  }

  absl::StatusOr<std::unique_ptr<Event>> Record() override {
    RETURN_IF_ERROR(Enter());
    return events_.Record(stream_.get());
  }

  absl::Status After(const Event& event) override {
    RETURN_IF_ERROR(Enter());
    return CudaStatus(cudaStreamWaitEvent(stream_.get(), CudaEvents::HandleOf(event)),
                      "cudaStreamWaitEvent");
  }

  absl::Status Drain() override {
    RETURN_IF_ERROR(UseGpu(ordinal_));
    return CudaStatus(cudaStreamSynchronize(stream_.get()), "cudaStreamSynchronize");
  }

 private:
  // Before anything is queued. Lanes pass between threads, so it sets the current device.
  absl::Status Enter() {
    RETURN_IF_ERROR(UseGpu(ordinal_));
    return memory_.MakeUsableOn(stream_.get(), allocations_seen_);
  }

  absl::Status Copy(void* to, const void* from, int64_t bytes, cudaMemcpyKind kind) {
    RETURN_IF_ERROR(Enter());
    return CudaStatus(cudaMemcpyAsync(to, from, bytes, kind, stream_.get()), "cudaMemcpyAsync");
  }

  const std::vector<int> ordinals_;
  const int index_;
  const int ordinal_;
  const StreamHandle stream_;
  const Buffer mailbox_;
  const CudaMemory& memory_;
  uint64_t allocations_seen_ = 0;
  CudaEvents& events_;
  CudaContext context_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Lane>> NewCudaLane(const std::vector<int>& ordinals, int index,
                                                  const CudaMemory& memory, CudaEvents& events,
                                                  CudaContext context) {
  ASSIGN_OR_RETURN(StreamHandle stream, NewStream(ordinals[index]));
  ASSIGN_OR_RETURN(Buffer mailbox, NewPinnedMemory(ordinals[index], CudaContext::kMailboxBytes));
  return std::make_unique<CudaLane>(ordinals, index, std::move(stream), std::move(mailbox), memory,
                                    events, context);
}

}  // namespace gpulane
