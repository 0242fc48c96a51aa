// The steps that sum up many elements in a few. Each leaves the errors of its operations in `step`.
#pragma once

#include "gpulane/v1/operations.pb.h"
#include "server/codec/steps/step_builder.h"

namespace gpulane::server {

// As bool: whether REDUCTION_COUNT counts each element.
ValueId CountedElements(StepBuilder& step, ValueId value, bool skip_nan);

absl::Status Decode(const v1::Reduce& message, StepBuilder& step);
absl::Status Decode(const v1::Quantile& message, StepBuilder& step);

}  // namespace gpulane::server
