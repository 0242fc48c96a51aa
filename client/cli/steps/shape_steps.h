// The steps that rearrange one array, whose operands are numbers about its axes.
#pragma once

#include <vector>

#include "client/cli/steps/step_table.h"

namespace gpulane::cli {

// Their rows in the table of steps.
std::vector<StepKind> ShapeSteps();

// Puts the operands of such a step in its message.
absl::Status ParseShapeOperands(const StepArguments& step, v1::Step& message);

}  // namespace gpulane::cli
