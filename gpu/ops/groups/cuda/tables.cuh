// Groups integer keys that lie close together, with little or no sorting.
#pragma once

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/groups/groups.h"
#include "gpu/ops/sort/key_range.h"
#include "gpu/ops/stages.h"

namespace gpulane {

// Keys that span more than a table's slots are sorted first.
inline constexpr int kSlotBits = 10;
inline constexpr int kSlots = 1 << kSlotBits;

// The widest range of so many keys that is worth tables.
KeyRange WidestRangeForTables(int64_t count);

// These are for at least one value, with an integer key each. The keys lie in `range`.
absl::Status GroupByTables(Stages<CudaContext>& stages, const ReduceGroups& op,
                           const KernelArgs& args, KeyRange range);
absl::Status GroupByTables(Stages<CudaContext>& stages, const SumInBins& op, const KernelArgs& args,
                           KeyRange range);

}  // namespace gpulane
