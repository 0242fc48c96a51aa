// Groups integer keys that lie close together, with no sorting.
#pragma once

#include "gpu/device/cpu/context.h"
#include "gpu/ops/groups/groups.h"
#include "gpu/ops/stages.h"

namespace gpulane {

// False, with no result written, unless the keys suit it.
absl::StatusOr<bool> GroupInTable(Stages<CpuContext>& stages, const ReduceGroups& op,
                                  const KernelArgs& args);

absl::Status SumInTable(Stages<CpuContext>& stages, const KernelArgs& args);

}  // namespace gpulane
