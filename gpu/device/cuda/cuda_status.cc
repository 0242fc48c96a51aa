#include "gpu/device/cuda/cuda_status.h"

#include "absl/strings/str_cat.h"
#include "base/reason.h"

namespace gpulane {

absl::Status CudaStatus(cudaError_t error, std::string_view what) {
  if (error == cudaSuccess) return absl::OkStatus();
  // Or the next launch on this thread would report this error as its own.
  cudaGetLastError();
  const std::string message =
      absl::StrCat(what.substr(0, what.find('(')), ": ", cudaGetErrorString(error));
  switch (error) {
    case cudaErrorMemoryAllocation:
      return Unavailable(kOutOfMemory,
                         message + "; another process may hold the memory, so try again");
    // After these, the process can never use the GPU again.
    case cudaErrorAssert:
    case cudaErrorContained:
    case cudaErrorECCUncorrectable:
    case cudaErrorExternalDevice:
    case cudaErrorNvlinkUncorrectable:
    case cudaErrorUnknown:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
    case cudaErrorMisalignedAddress: return Unavailable(kDeviceFault, message);
    default: return absl::InternalError(message);
  }
}

}  // namespace gpulane
