// The steps that slide a window over any number of axes: convolve, and the rank filters.
#pragma once

#include <vector>

#include "client/cli/steps/draft.h"
#include "client/cli/steps/step_table.h"

namespace gpulane::cli {

// Their rows in the table of steps.
std::vector<StepKind> WindowSteps();

absl::Status CompleteConvolve(const StepArguments& step, Draft& draft, v1::Step& message);
absl::Status CompleteRankFilter(const StepArguments& step, const Draft& draft, v1::RankFilter& how);

}  // namespace gpulane::cli
