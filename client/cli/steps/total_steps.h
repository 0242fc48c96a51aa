// The steps that sum up many elements in a few: reduce, quantile and histogram.
#pragma once

#include <vector>

#include "client/cli/steps/step_table.h"

namespace gpulane::cli {

// Their rows in the table of steps.
std::vector<StepKind> TotalSteps();

absl::Status ParseQuantiles(const std::string& text, v1::Quantile& how);

// Makes a reduce step into one by key, which still needs its keys.
v1::ReduceByKey& GroupByKey(v1::Step& message);

}  // namespace gpulane::cli
