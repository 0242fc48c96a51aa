#pragma once

#include "gpu/flow/model.h"
#include "gpu/plan/plan.h"
#include "gpu/schedule/runtime.h"
#include "gpulane/v1/report.pb.h"

namespace gpulane::server {

// The arrays of each step, and the outputs, of a plan that is not fused.
v1::Description DescribeArrays(const Plan& plan);
v1::Description DescribeArrays(const FlowModel& model);

// Adds how a device would run `job`, which has the same steps, but for its refusal.
void AddEstimate(const Plan& job, const Estimate& estimate, v1::Description& description);

}  // namespace gpulane::server
