#include "gpu/device/cuda/cuda_device.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <utility>

#include "base/byte_size.h"
#include "base/limit.h"
#include "gpu/array/host_device.h"
#include "gpu/device/cuda/context.h"
#include "gpu/device/cuda/cuda_events.h"
#include "gpu/device/cuda/cuda_lane.h"
#include "gpu/device/cuda/cuda_properties.h"
#include "gpu/fft/cufft.h"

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
  PoolHandle pool(raw);
  uint64_t keep_all = std::numeric_limits<uint64_t>::max();
  RETURN_IF_CUDA_ERROR(cudaMemPoolSetAttribute(raw, cudaMemPoolAttrReleaseThreshold, &keep_all));
  return pool;
}

// Lets another GPU copy straight from the pool. Without that, the driver stages through the host.
void OpenToPeer(cudaMemPool_t pool, int peer) {
  const cudaMemAccessDesc access{{.type = cudaMemLocationTypeDevice, .id = peer},
                                 cudaMemAccessFlagsProtReadWrite};
  CudaStatus(cudaMemPoolSetAccess(pool, &access, 1), "cudaMemPoolSetAccess").IgnoreError();
}

class CudaDevice final : public Device {
 public:
  static absl::StatusOr<std::unique_ptr<Device>> Open(std::span<const int> ordinals,
                                                      DeviceInfo info) {
    const int ordinal = ordinals[info.index];
    std::unique_ptr<CudaDevice> device(new CudaDevice(ordinal, std::move(info)));
    const int64_t budget = device->info_.memory_budget;
    ASSIGN_OR_RETURN(device->pool_stream_, NewStream(ordinal));
    ASSIGN_OR_RETURN(device->pool_, NewPool(ordinal, budget));
    for (const int peer : device->info_.peers) OpenToPeer(device->pool_.get(), ordinals[peer]);
    RETURN_IF_CUDA_ERROR(cudaDeviceGetAttribute(&device->context_.max_shared_bytes,
                                                cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal));
    ASSIGN_OR_RETURN(device->events_, CudaEvents::Create(ordinal));
    RETURN_IF_ERROR(device->Allocate(std::min(budget, kWarmBytes)).status());
    return device;
  }

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    void* memory = nullptr;
    RETURN_IF_CUDA_ERROR(cudaSetDevice(ordinal_));
    RETURN_IF_CUDA_ERROR(cudaMallocFromPoolAsync(&memory, bytes, pool_.get(), pool_stream_.get()));
    Buffer buffer(memory, [this](void* unused) {
      CudaStatus(cudaFreeAsync(unused, pool_stream_.get()), "cudaFreeAsync").IgnoreError();
    });
    // That stream runs nothing else, so this is quick, and it lets every lane use the memory.
    RETURN_IF_CUDA_ERROR(cudaStreamSynchronize(pool_stream_.get()));
    return buffer;
  }

  int64_t HeldBytes() const override {
    int64_t bytes = 0;
    CudaStatus(cudaMemPoolGetAttribute(pool_.get(), cudaMemPoolAttrReservedMemCurrent, &bytes),
               "cudaMemPoolGetAttribute")
        .IgnoreError();
    return bytes;
  }

  absl::StatusOr<Buffer> AllocatePinned(int64_t bytes) override {
    void* memory = nullptr;
    RETURN_IF_CUDA_ERROR(cudaSetDevice(ordinal_));
    RETURN_IF_CUDA_ERROR(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable));
    return Buffer(memory, CudaDeleter<cudaFreeHost>());
  }

  absl::StatusOr<Buffer> Pin(void* memory, int64_t bytes) override {
    RETURN_IF_CUDA_ERROR(cudaSetDevice(ordinal_));
    RETURN_IF_CUDA_ERROR(cudaHostRegister(memory, bytes, cudaHostRegisterPortable));
    return Buffer(memory, CudaDeleter<cudaHostUnregister>());
  }

  absl::StatusOr<std::unique_ptr<Lane>> NewLane() override {
    return NewCudaLane(ordinal_, *events_, context_);
  }

  absl::StatusOr<Method> Choose(const Op& op, Operands operands) const override {
    RETURN_IF_CUDA_ERROR(cudaSetDevice(ordinal_));
    return op.Choose(context_, operands);
  }

 private:
  CudaDevice(int ordinal, DeviceInfo info) : ordinal_(ordinal), info_(std::move(info)) {}

  const int ordinal_;
  const DeviceInfo info_;
  PoolHandle pool_;
  StreamHandle pool_stream_;
  std::unique_ptr<CudaEvents> events_;
  const std::unique_ptr<Cufft> cufft_ = std::make_unique<Cufft>();
  CudaContext context_{.cufft = cufft_.get()};
};

absl::StatusOr<int> CountGpus() {
  // Load every kernel now and not at its first call, and give each lane a hardware queue.
  setenv("CUDA_MODULE_LOADING", "EAGER", /*replace=*/0);
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", /*replace=*/0);
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaErrorInsufficientDriver) {
    return absl::FailedPreconditionError("the NVIDIA driver is missing or older than 580");
  }
  RETURN_IF_ERROR(CudaStatus(error, "cudaGetDeviceCount"));
  return count;
}

// A GPU that is listed `times` times shares its free memory among them.
absl::StatusOr<int64_t> Budget(int ordinal, int64_t times, std::optional<int64_t> asked) {
  size_t free = 0;
  size_t total = 0;
  RETURN_IF_CUDA_ERROR(cudaSetDevice(ordinal));
  RETURN_IF_CUDA_ERROR(cudaMemGetInfo(&free, &total));
  if (asked && *asked > static_cast<int64_t>(total)) {
    return PastLimit(Limit::kDeviceMemory,
                     InvalidArgument("jobs are to have ", FormatBytes(*asked), ", but GPU ",
                                     ordinal, " has ", FormatBytes(static_cast<int64_t>(total))));
  }
  return asked.value_or(static_cast<int64_t>(free) / 10 * 9 / times);
}

}  // namespace

absl::StatusOr<std::vector<std::unique_ptr<Device>>> OpenCudaDevices(
    std::vector<int> ordinals, std::optional<int64_t> memory_budget) {
  ASSIGN_OR_RETURN(const int count, CountGpus());
  if (ordinals.empty()) {
    ordinals.resize(count);
    std::iota(ordinals.begin(), ordinals.end(), 0);
  }
  for (const int ordinal : ordinals) {
    if (ordinal < 0 || ordinal >= count) {
      return InvalidArgument("there is no GPU ", ordinal, ": CUDA sees 0 to ", count - 1);
    }
  }
  std::vector<std::unique_ptr<Device>> devices(ordinals.size());
  for (int index = 0; index < std::ssize(ordinals); ++index) {
    const int ordinal = ordinals[index];
    const int64_t times = std::ranges::count(ordinals, ordinal);
    ASSIGN_OR_RETURN(DeviceInfo info, ReadCudaProperties(ordinals, index));
    ASSIGN_OR_RETURN(info.memory_budget, Budget(ordinal, times, memory_budget));
    ASSIGN_OR_RETURN(devices[index], CudaDevice::Open(ordinals, std::move(info)));
  }
  return devices;
}

}  // namespace gpulane
