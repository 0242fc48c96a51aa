#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "absl/status/status.h"
#include "base/status_macros.h"

// Returns from the enclosing function if a CUDA call fails.
#define RETURN_IF_CUDA_ERROR(args) RETURN_IF_ERROR(::gpulane::CudaStatus((args), #args))

namespace gpulane {

// The one place where CUDA's errors become statuses. `what` is the call, as written.
absl::Status CudaStatus(cudaError_t error, std::string_view what);

}  // namespace gpulane
