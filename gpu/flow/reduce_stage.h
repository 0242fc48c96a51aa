#pragma once

#include "gpu/flow/processor.h"

namespace gpulane {

// For a reduction along the first axis, or of all elements. The last block defines its `result`.
std::unique_ptr<Stage> NewReduceStage(const Plan::Kernel& kernel, const Signals& signals,
                                      const ArraySpec& result);

}  // namespace gpulane
