// The two ways in which a GPU runs a LinePass.
#pragma once

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/lines/line_program.h"
#include "gpu/ops/lines/normalization.h"

namespace gpulane {

absl::Status Normalize(Stages<CudaContext>& stages, const Normalization& form,
                       const KernelArgs& args);

bool CanInterpret(const CudaContext& cuda, const LineProgram& program);
absl::Status Interpret(Stages<CudaContext>& stages, const LineProgram& program,
                       const KernelArgs& args);

}  // namespace gpulane
