// The steps that put elements in groups. Each leaves the errors of its operations in `step`.
#pragma once

#include "gpulane/v1/operations.pb.h"
#include "server/codec/steps/step_builder.h"

namespace gpulane::server {

absl::Status Decode(const v1::Unique& message, StepBuilder& step);
absl::Status Decode(const v1::ReduceByKey& message, StepBuilder& step);
absl::Status Decode(const v1::Histogram& message, StepBuilder& step);

}  // namespace gpulane::server
