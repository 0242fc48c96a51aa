#pragma once

#include <string_view>

#include "gpulane/v1/operations.pb.h"
#include "server/codec/steps/step_builder.h"

namespace gpulane::server {

// That of its operation's field in the message, or empty if it has none.
std::string_view NameOf(const v1::Step& step);

absl::Status DecodeStep(const v1::Step& message, StepBuilder& step);

// Whether a step's types or its algorithm may depend on the elements of the array with this name.
bool PlanningReads(const v1::Step& step, std::string_view name);

}  // namespace gpulane::server
