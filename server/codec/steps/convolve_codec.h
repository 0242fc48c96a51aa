#pragma once

#include "absl/status/status.h"
#include "gpulane/v1/operations.pb.h"
#include "server/codec/steps/step_builder.h"

namespace gpulane::server {

absl::Status Decode(const v1::Convolve& message, StepBuilder& step);

}  // namespace gpulane::server
