#include "gpu/device/cuda/cuda_memory.h"

#include <algorithm>
#include <atomic>
#include <limits>
#include <utility>

#include "base/byte_size.h"
#include "gpu/array/host_device.h"
#include "gpu/device/cuda/cuda_handles.h"

namespace gpulane {
namespace {

// The driver grows a pool in steps of this size.
constexpr int64_t kPoolStep = 32 * kMiB;

// Mapped at start-up, so that everyday jobs never wait for the pool to grow.
constexpr int64_t kWarmBytes = 256 * kMiB;

// A pool that keeps what it once mapped. Its cap leaves room above the budget for fragmentation.
absl::StatusOr<PoolHandle> NewPool(int ordinal, int64_t budget) {
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {.type = cudaMemLocationTypeDevice, .id = ordinal};
  properties.maxSize = RoundUp(budget + std::max(budget / 8, 8 * kPoolStep), kPoolStep);
  cudaMemPool_t raw = nullptr;
  RETURN_IF_CUDA_ERROR(cudaMemPoolCreate(&raw, &properties));
  PoolHandle pool(raw, {ordinal});
  uint64_t keep_all = std::numeric_limits<uint64_t>::max();
  RETURN_IF_CUDA_ERROR(cudaMemPoolSetAttribute(raw, cudaMemPoolAttrReleaseThreshold, &keep_all));
  return pool;
}

class PooledMemory final : public CudaMemory {
 public:
  PooledMemory(int ordinal, PoolHandle pool, StreamHandle stream, EventHandle allocated)
      : ordinal_(ordinal),
        pool_(std::move(pool)),
        stream_(std::move(stream)),
        allocated_(std::move(allocated)) {}

  // The frees have to be over before their pool goes.
  ~PooledMemory() override { CudaDeleter<cudaStreamSynchronize>{ordinal_}(stream_.get()); }

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    void* memory = nullptr;
    RETURN_IF_ERROR(UseGpu(ordinal_));
    RETURN_IF_CUDA_ERROR(cudaMallocFromPoolAsync(&memory, bytes, pool_.get(), stream_.get()));
    Buffer buffer(memory, [this](void* unused) {
      if (UseGpu(ordinal_).ok())
        CudaStatus(cudaFreeAsync(unused, stream_.get()), "cudaFreeAsync").IgnoreError();
    });
    RETURN_IF_CUDA_ERROR(cudaEventRecord(allocated_.get(), stream_.get()));
    ++allocations_;
    return buffer;
  }

  absl::Status MakeUsableOn(cudaStream_t stream, uint64_t& seen) const override {
    const uint64_t allocations = allocations_;
    if (std::exchange(seen, allocations) == allocations) return absl::OkStatus();
    return CudaStatus(cudaStreamWaitEvent(stream, allocated_.get()), "cudaStreamWaitEvent");
  }

  int64_t HeldBytes() const override {
    int64_t bytes = 0;
    if (!UseGpu(ordinal_).ok()) return bytes;
    CudaStatus(cudaMemPoolGetAttribute(pool_.get(), cudaMemPoolAttrReservedMemCurrent, &bytes),
               "cudaMemPoolGetAttribute")
        .IgnoreError();
    return bytes;
  }

  void TrimTo(int64_t bytes) override {
    // The pool takes memory for unused only once the host has seen its free end.
    CudaDeleter<cudaStreamSynchronize>{ordinal_}(stream_.get());
    CudaStatus(cudaMemPoolTrimTo(pool_.get(), bytes), "cudaMemPoolTrimTo").IgnoreError();
  }

 private:
  const int ordinal_;
  const PoolHandle pool_;
  // It runs nothing but allocations and frees, so its event is reached at once.
  const StreamHandle stream_;
  const EventHandle allocated_;
  std::atomic<uint64_t> allocations_ = 0;
};

// Freeing waits for all work on the GPU, so jobs overlap less than with a pool.
class PlainMemory final : public CudaMemory {
 public:
  explicit PlainMemory(int ordinal) : ordinal_(ordinal) {}

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    void* memory = nullptr;
    RETURN_IF_ERROR(UseGpu(ordinal_));
    RETURN_IF_CUDA_ERROR(cudaMalloc(&memory, bytes));
    return Counted(Buffer(memory, CudaDeleter<cudaFree>{ordinal_}), bytes, held_);
  }

  int64_t HeldBytes() const override { return held_; }

 private:
  const int ordinal_;
  std::atomic<int64_t> held_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<CudaMemory>> CudaMemory::Open(int ordinal, int64_t budget,
                                                             bool has_pools) {
  if (!has_pools) return std::make_unique<PlainMemory>(ordinal);
  ASSIGN_OR_RETURN(StreamHandle stream, NewStream(ordinal));
  ASSIGN_OR_RETURN(PoolHandle pool, NewPool(ordinal, budget));
  cudaEvent_t allocated = nullptr;
  RETURN_IF_CUDA_ERROR(cudaEventCreateWithFlags(&allocated, cudaEventDisableTiming));
  auto memory = std::make_unique<PooledMemory>(ordinal, std::move(pool), std::move(stream),
                                               EventHandle(allocated, {ordinal}));
  RETURN_IF_ERROR(memory->Allocate(std::min(budget, kWarmBytes)).status());
  return memory;
}

}  // namespace gpulane
