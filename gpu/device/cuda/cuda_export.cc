#include "gpu/device/cuda/cuda_export.h"

#include <cuda.h>

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "gpu/device/cuda/cuda_handles.h"

// Calls a function that only CUDA's driver has. The daemon does not link that library.
#define CALL_DRIVER(name, ...) CallDriver<decltype(name)>(#name, __VA_ARGS__)

namespace gpulane {
namespace {

template <typename Function, typename... Arguments>
absl::Status CallDriver(const char* name, Arguments... arguments) {
  void* function = nullptr;
  RETURN_IF_CUDA_ERROR(
      cudaGetDriverEntryPointByVersion(name, &function, CUDA_VERSION, cudaEnableDefault));
  if (function == nullptr) return absl::InternalError(absl::StrCat("the driver has no ", name));
  // The driver's errors have the numbers of the runtime's.
  return CudaStatus(static_cast<cudaError_t>(reinterpret_cast<Function*>(function)(arguments...)),
                    name);
}

// The mapping keeps the allocation, whatever becomes of its handle.
absl::StatusOr<Buffer> Map(CUmemGenericAllocationHandle handle, CUmemLocation gpu, size_t bytes) {
  CUdeviceptr address = 0;
  RETURN_IF_ERROR(CALL_DRIVER(cuMemAddressReserve, &address, bytes, 0, 0, 0));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as numbers.
  Buffer buffer(reinterpret_cast<void*>(address), [=](void*) {
    if (!UseGpu(gpu.id).ok()) return;
    CALL_DRIVER(cuMemUnmap, address, bytes).IgnoreError();
    CALL_DRIVER(cuMemAddressFree, address, bytes).IgnoreError();
  });
  RETURN_IF_ERROR(CALL_DRIVER(cuMemMap, address, bytes, 0, handle, 0));
  const CUmemAccessDesc access{gpu, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  RETURN_IF_ERROR(CALL_DRIVER(cuMemSetAccess, address, bytes, &access, 1));
  return buffer;
}

}  // namespace

absl::StatusOr<ExportedMemory> AllocateExportedOnGpu(int ordinal, int64_t bytes) {
  constexpr CUmemAllocationHandleType kAsFile = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  ASSIGN_OR_RETURN(const StreamHandle stream, NewStream(ordinal));
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .requestedHandleTypes = kAsFile,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal}};
  CUmemGenericAllocationHandle handle = 0;
  RETURN_IF_ERROR(CALL_DRIVER(cuMemCreate, &handle, bytes, &properties, 0));
  const absl::Cleanup release = [&] { CALL_DRIVER(cuMemRelease, handle).IgnoreError(); };
  ASSIGN_OR_RETURN(Buffer buffer, Map(handle, properties.location, bytes));

  // The driver may hand this process pages that its pool had a moment ago.
  RETURN_IF_CUDA_ERROR(cudaMemsetAsync(buffer.get(), 0, bytes, stream.get()));
  RETURN_IF_CUDA_ERROR(cudaStreamSynchronize(stream.get()));
  int file = -1;
  RETURN_IF_ERROR(CALL_DRIVER(cuMemExportToShareableHandle, &file, handle, kAsFile, 0));
  return ExportedMemory{std::move(buffer), Descriptor(file)};
}

}  // namespace gpulane
