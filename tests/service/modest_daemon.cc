// gpulaned with GPUs that report less than they have: no memory pools, as some virtual GPUs, and a
// T4's shared memory and float64 rate.
#include "server/process/lifecycle.h"

int main(int argc, char** argv) {
  return gpulane::server::RunDaemon(argc, argv, [](gpulane::DeviceSelection selection) {
    selection.filter = [](gpulane::CudaTraits& traits) {
      traits = {.has_pools = false, .max_shared_bytes = 64 << 10, .float64_slowness = 32};
    };
    return gpulane::OpenDevices(selection);
  });
}
