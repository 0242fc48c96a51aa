#pragma once

#include "gpu/flow/processor.h"

namespace gpulane {

// For a reduction along the first axis, or of all elements. The last block defines its `result`.
std::unique_ptr<Processor> NewReduceStage(const Plan::Kernel& kernel, const RowBuffers& buffers,
                                          const ArraySpec& result);

}  // namespace gpulane
