// Fourier transforms, of whole arrays and of segments.
#pragma once

#include "absl/status/status.h"
#include "gpulane/v1/operations.pb.h"
#include "server/codec/steps/step_builder.h"

namespace gpulane::server {

absl::Status Decode(const v1::Fft& message, StepBuilder& step);
absl::Status Decode(const v1::Stft& message, StepBuilder& step);
absl::Status Decode(const v1::Welch& message, StepBuilder& step);

}  // namespace gpulane::server
