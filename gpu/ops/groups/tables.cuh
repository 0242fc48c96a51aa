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

// `seen` marks the keys that occur, from the order key `base` on. This writes those and their
// number to a ReduceGroups' results, and to `outputs` the position of each among them, or -1.
absl::Status NumberKeys(Stages<CudaContext>& stages, const KernelArgs& args, uint64_t base,
                        const View& seen, const View& outputs);

// The widest range of so many keys that is worth tables.
KeyRange WidestRangeForTables(int64_t count);

// These are for at least one value, with an integer key each. The keys lie in `range`.
absl::Status GroupByTables(Stages<CudaContext>& stages, const ReduceGroups& op,
                           const KernelArgs& args, KeyRange range);
absl::Status GroupByTables(Stages<CudaContext>& stages, const SumInBins& op, const KernelArgs& args,
                           KeyRange range);

}  // namespace gpulane
