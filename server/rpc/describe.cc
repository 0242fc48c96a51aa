#include "server/rpc/describe.h"

#include <utility>

#include "base/reason.h"
#include "base/status_macros.h"
#include "gpu/flow/pipeline.h"
#include "gpu/plan/fusion.h"
#include "server/codec/description_codec.h"
#include "server/codec/flow_codec.h"
#include "server/codec/request_codec.h"
#include "server/limits/advice.h"

namespace gpulane::server {

absl::StatusOr<v1::Description> Describe(const Call& call, const v1::RunRequest& request) {
  const Runtime& runtime = call.state().runtime;
  const int max_steps = call.state().options.max_steps;
  JobRequest job = call.Complete({.flows = HasEndlessInput(request)}, request.options());
  v1::Description description;
  if (job.flows) {
    ASSIGN_OR_RETURN(FlowModel model, DecodeFlow(request, call.resources(), max_steps));
    description = DescribeArrays(model);
    ASSIGN_OR_RETURN(job.plan, PlanFullBlock(std::move(model), runtime.least_memory_budget()));
  } else {
    ASSIGN_OR_RETURN(DecodedRequest decoded, DecodeUnfused(request, call.resources(), max_steps));
    description = DescribeArrays(decoded.plan);
    job.plan = std::move(decoded.plan);
    Fuse(job.plan);
  }
  ASSIGN_OR_RETURN(const Estimate estimate, runtime.Describe(job));
  AddEstimate(job.plan, estimate, description);
  description.set_refusal(WithAdvice(estimate.refusal, job.flows).message());
  description.set_refusal_reason(ReasonOf(estimate.refusal));
  return description;
}

}  // namespace gpulane::server
