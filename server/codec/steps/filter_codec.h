// Rank filters, resampling and recursive filters.
#pragma once

#include "absl/status/status.h"
#include "gpulane/v1/operations.pb.h"
#include "server/codec/steps/step_builder.h"

namespace gpulane::server {

absl::Status Decode(const v1::RankFilter& message, StepBuilder& step);
absl::Status Decode(const v1::Resample& message, StepBuilder& step);
absl::Status Decode(const v1::Iir& message, StepBuilder& step);

}  // namespace gpulane::server
