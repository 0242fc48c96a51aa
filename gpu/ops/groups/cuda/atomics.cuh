// Groups many integer keys with no sorting, in ways for which the order of the values cannot
// matter.
#pragma once

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/groups/groups.h"
#include "gpu/ops/sort/key_range.h"
#include "gpu/ops/stages.h"

namespace gpulane {

// The widest range of these keys that is worth a table in global memory.
KeyRange WidestRangeForAtomics(const ArraySpec& keys);

// For at least one value, with an integer key of at least 16 bits each. The keys lie in `range`.
// Tells whether it served, which depends on the reduction and on how many bits the values use.
absl::StatusOr<bool> GroupByAtomics(Stages<CudaContext>& stages, const ReduceGroups& op,
                                    const KernelArgs& args, KeyRange range);

}  // namespace gpulane
