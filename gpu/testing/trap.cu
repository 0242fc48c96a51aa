// A kernel that traps, for the test of device faults.
#include <cuda_runtime.h>

namespace {

__global__ void Trap() { __trap(); }

}  // namespace

// Ruins the process's context on GPU 0, which every copy of CUDA's runtime shares. Gives the error.
extern "C" int GpulaneTrap() {
  Trap<<<1, 1>>>();
  return cudaStreamSynchronize(nullptr);
}
