#pragma once

#include <optional>

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/transform/program.h"

namespace gpulane {

// Launches a kernel of its own for a program that is one function of whole arrays and numbers.
// `node` is its last. Gives nothing for any other, and where the interpreter is as quick.
std::optional<absl::Status> LaunchLoneFunction(const CudaContext& cuda, const Program& program,
                                               const Elementwise::Node& node, Range range);

}  // namespace gpulane
