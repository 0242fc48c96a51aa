// One type's kernels, which take long to compile.
#include "gpu/ops/convolve/fused_fft.cuh"

namespace gpulane {

template absl::Status ConvolveByFusedFft<double>(const CudaContext&, const OverlapSave&, int,
                                                 const Call&);

}  // namespace gpulane
