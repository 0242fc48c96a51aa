#pragma once

#include "gpu/flow/model.h"
#include "gpulane/v1/service.pb.h"
#include "server/codec/caller_resources.h"

namespace gpulane::server {

// Whether an input has kUnknownRows, which only a flow allows.
bool HasEndlessInput(const v1::RunRequest& request);

// Checks the header of a Flow.
absl::StatusOr<FlowModel> DecodeFlow(const v1::RunRequest& header, const CallerResources& resources,
                                     int max_steps);

}  // namespace gpulane::server
