// Each type takes long to compile, so it has a file of its own.
#include "gpu/ops/convolve/register_2d.cuh"

namespace gpulane {

template absl::Status ConvolveRegister2d(const CudaContext&, const Geometry&,
                                         const RegisterArrays<float>&);

}  // namespace gpulane
