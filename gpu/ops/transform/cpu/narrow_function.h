#pragma once

#include "gpu/device/cpu/context.h"
#include "gpu/ops/transform/program.h"

namespace gpulane {

// Runs a program that is one light function of two operands, if those are bools or integers of up
// to 16 bits. False, with nothing done, for any other.
bool RunNarrowFunction(const CpuContext& cpu, const Program& program, DType dtype, Range range);

}  // namespace gpulane
