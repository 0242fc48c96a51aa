// The filters that run along one axis at a time: resample and iir.
#pragma once

#include <vector>

#include "client/cli/steps/draft.h"
#include "client/cli/steps/step_table.h"

namespace gpulane::cli {

// Their rows in the table of steps.
std::vector<StepKind> SignalSteps();

absl::Status CompleteResample(const StepArguments& step, Draft& draft, v1::Step& message);
absl::Status CompleteIir(const StepArguments& step, Draft& draft, v1::Step& message);

}  // namespace gpulane::cli
