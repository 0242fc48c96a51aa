// Groups many integer keys with no sorting, where the order of the values cannot matter.
#pragma once

#include "gpu/ops/groups/tables.cuh"

namespace gpulane {

// Whether every order gives the same bits: for extremes, and for totals of integers.
bool IsExactInAnyOrder(const Reduce& reduction, const ArraySpec& values);

// The widest range of so many keys that is worth a table in global memory.
inline KeyRange WidestRangeForAtomics(int64_t count) {
  return {0, static_cast<uint64_t>(count / 2)};
}

// For at least one value, with an integer key each. The keys lie in `range`.
absl::Status GroupByAtomics(Stages<CudaContext>& stages, const ReduceGroups& op,
                            const KernelArgs& args, KeyRange range);

}  // namespace gpulane
