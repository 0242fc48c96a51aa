// Groups integer keys that lie close together, with little or no sorting.
#pragma once

#include "gpu/device/cuda/launch.cuh"
#include "gpu/ops/groups/groups.h"
#include "gpu/ops/stages.h"

namespace gpulane {

// The least and the largest of some keys, as order keys.
struct KeyRange {
  uint64_t low;
  uint64_t high;
};

// It waits for the stream, and uses a few bytes of `scratch`.
absl::StatusOr<KeyRange> FindRange(const CudaContext& cuda, const View& keys, void* scratch);

// The widest range of so many keys that is worth tables.
KeyRange WidestRangeForTables(int64_t count);

// These are for at least one value, with an integer key each. The keys lie in `range`.
absl::Status GroupByTables(Stages<CudaContext>& stages, const ReduceGroups& op,
                           const KernelArgs& args, KeyRange range);
absl::Status GroupByTables(Stages<CudaContext>& stages, const SumInBins& op, const KernelArgs& args,
                           KeyRange range);

}  // namespace gpulane
