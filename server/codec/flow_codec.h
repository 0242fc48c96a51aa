#pragma once

#include "gpu/flow/model.h"
#include "gpulane/v1/service.pb.h"
#include "server/codec/caller_resources.h"

namespace gpulane::server {

// Whether an input has kUnknownRows, which only a flow allows.
bool HasEndlessInput(const v1::RunRequest& request);

// Checks the header of a Flow. `lengths` are as for FlowModel::Of().
absl::StatusOr<FlowModel> DecodeFlow(const v1::RunRequest& header, const CallerResources& resources,
                                     int max_steps, std::span<const int64_t> lengths = {});

}  // namespace gpulane::server
