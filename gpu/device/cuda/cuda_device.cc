#include "gpu/device/cuda/cuda_device.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "base/byte_size.h"
#include "base/limit.h"
#include "gpu/device/cuda/context.h"
#include "gpu/device/cuda/cuda_events.h"
#include "gpu/device/cuda/cuda_export.h"
#include "gpu/device/cuda/cuda_lane.h"
#include "gpu/device/cuda/cuda_memory.h"
#include "gpu/device/cuda/cuda_properties.h"
#include "gpu/fft/cufft.h"

namespace gpulane {
namespace {

class CudaDevice final : public Device {
 public:
  static absl::StatusOr<std::unique_ptr<Device>> Open(const std::vector<int>& ordinals,
                                                      DeviceInfo info, const CudaTraits& traits) {
    std::unique_ptr<CudaDevice> device(new CudaDevice(ordinals, std::move(info), traits));
    const int ordinal = device->ordinal_;
    ASSIGN_OR_RETURN(device->memory_,
                     CudaMemory::Open(ordinal, device->info_.memory_budget, traits.has_pools));
    ASSIGN_OR_RETURN(device->events_, CudaEvents::Create(ordinal));
    return device;
  }

  // cuFFT's plans are destroyed on the current device.
  ~CudaDevice() override { UseGpu(ordinal_).IgnoreError(); }

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override { return memory_->Allocate(bytes); }

  absl::StatusOr<ExportedMemory> AllocateExported(int64_t bytes) override {
    // The pool may be keeping all of the budget.
    memory_->TrimTo(std::max<int64_t>(info_.memory_budget - exported_bytes_ - bytes, 0));
    ASSIGN_OR_RETURN(ExportedMemory memory, AllocateExportedOnGpu(ordinal_, bytes));
    memory.buffer = Counted(std::move(memory.buffer), bytes, exported_bytes_);
    return memory;
  }

  int64_t HeldBytes() const override { return memory_->HeldBytes() + exported_bytes_; }

  void ReleaseUnused() override {
    memory_->TrimTo(0);
    if (UseGpu(ordinal_).ok()) cufft_->DropTables().IgnoreError();
  }

  // Nothing runs on the default stream, so only a fault of the whole context shows here.
  absl::Status Check() const override {
    RETURN_IF_ERROR(UseGpu(ordinal_));
    return CudaStatus(cudaStreamQuery(nullptr), "cudaStreamQuery");
  }

  absl::StatusOr<Buffer> AllocatePinned(int64_t bytes) override {
    return NewPinnedMemory(ordinal_, bytes);
  }

  absl::StatusOr<Buffer> Pin(void* memory, int64_t bytes) override {
    RETURN_IF_ERROR(UseGpu(ordinal_));
    RETURN_IF_CUDA_ERROR(cudaHostRegister(memory, bytes, cudaHostRegisterPortable));
    return Buffer(memory, CudaDeleter<cudaHostUnregister>{ordinal_});
  }

  absl::StatusOr<std::unique_ptr<Lane>> NewLane() override {
    return NewCudaLane(ordinals_, info_.index, *memory_, *events_, context_);
  }

  absl::StatusOr<Method> Choose(const Op& op, Operands operands) const override {
    RETURN_IF_ERROR(UseGpu(ordinal_));
    return op.Choose(context_, operands);
  }

 private:
  CudaDevice(const std::vector<int>& ordinals, DeviceInfo info, const CudaTraits& traits)
      : ordinals_(ordinals),
        ordinal_(ordinals[info.index]),
        info_(std::move(info)),
        cufft_(std::make_unique<Cufft>(info_.memory_budget)),
        context_{.cufft = cufft_.get(),
                 .max_shared_bytes = traits.max_shared_bytes,
                 .float64_slowness = traits.float64_slowness} {}

  // Of all devices, by their indices.
  const std::vector<int> ordinals_;
  const int ordinal_;
  const DeviceInfo info_;
  std::unique_ptr<CudaMemory> memory_;
  std::atomic<int64_t> exported_bytes_ = 0;
  std::unique_ptr<CudaEvents> events_;
  const std::unique_ptr<Cufft> cufft_;
  const CudaContext context_;
};

// A GPU that is listed `times` times shares its free memory among them.
absl::StatusOr<int64_t> Budget(int ordinal, int64_t times, std::optional<int64_t> asked) {
  size_t free = 0;
  size_t total = 0;
  RETURN_IF_ERROR(UseGpu(ordinal));
  RETURN_IF_CUDA_ERROR(cudaMemGetInfo(&free, &total));
  if (asked && *asked > static_cast<int64_t>(total)) {
    return PastLimit(Limit::kDeviceMemory,
                     InvalidArgument("jobs are to have ", FormatBytes(*asked), ", but GPU ",
                                     ordinal, " has ", FormatBytes(static_cast<int64_t>(total))));
  }
  return asked.value_or(static_cast<int64_t>(free) / 10 * 9 / times);
}

}  // namespace

absl::StatusOr<int> CountCudaGpus() {
  // Load every kernel now and not at its first call, and give each lane a hardware queue.
  setenv("CUDA_MODULE_LOADING", "EAGER", /*replace=*/0);
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", /*replace=*/0);
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaErrorInsufficientDriver || error == cudaErrorStubLibrary)
    return absl::NotFoundError("the NVIDIA driver is missing or older than 580");
  const absl::Status status = CudaStatus(error, "cudaGetDeviceCount");
  if (error == cudaErrorNoDevice) return absl::NotFoundError(status.message());
  RETURN_IF_ERROR(status);
  return count;
}

absl::StatusOr<std::vector<std::unique_ptr<Device>>> OpenCudaDevices(
    std::vector<int> ordinals, std::optional<int64_t> memory_budget,
    const CudaTraitsFilter& filter) {
  ASSIGN_OR_RETURN(const int count, CountCudaGpus());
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
    ASSIGN_OR_RETURN(CudaTraits traits, ReadCudaTraits(ordinal));
    if (filter) filter(traits);
    ASSIGN_OR_RETURN(devices[index], CudaDevice::Open(ordinals, std::move(info), traits));
  }
  return devices;
}

}  // namespace gpulane
