#include "client/fleet/listings.h"

#include <algorithm>
#include <map>

#include "base/reason.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

constexpr int kJobsRevision = 2;

// Behind a proxy that spreads calls, the answer would be that of any one daemon.
absl::Status CheckCanAsk(Daemon& daemon, const Requirement& needed, absl::Time deadline) {
  RETURN_IF_ERROR(daemon.CheckSingleDaemon(deadline));
  return daemon.CheckRevision(needed, deadline);
}

void Add(const v1::CallerTotals& more, v1::CallerTotals& sum) {
  sum.set_caller(more.caller());
  sum.set_jobs(sum.jobs() + more.jobs());
  sum.set_job_bytes(sum.job_bytes() + more.job_bytes());
  sum.set_kernel_seconds(sum.kernel_seconds() + more.kernel_seconds());
  sum.set_stored_arrays(sum.stored_arrays() + more.stored_arrays());
  sum.set_stored_bytes(sum.stored_bytes() + more.stored_bytes());
  sum.set_regions(sum.regions() + more.regions());
  sum.set_host_region_bytes(sum.host_region_bytes() + more.host_region_bytes());
  sum.set_device_region_bytes(sum.device_region_bytes() + more.device_region_bytes());
}

}  // namespace

absl::StatusOr<v1::ListArraysResponse> ListArraysOnEach(Fleet& fleet,
                                                        const v1::ListArraysRequest& request,
                                                        absl::Time deadline) {
  v1::ListArraysResponse all;
  const auto add = [&](const auto& daemon) -> absl::StatusOr<bool> {
    RETURN_IF_ERROR(CheckCanAsk(*daemon, Requirement::Of(request), deadline));
    ASSIGN_OR_RETURN(const auto listed,
                     CallUnary(daemon->stub(), &Stub::ListArrays, request, deadline));
    all.MergeFrom(listed);
    return false;
  };
  RETURN_IF_ERROR(fleet.AskEach(deadline, add));
  return all;
}

absl::StatusOr<v1::ListJobsResponse> ListJobsOnEach(Fleet& fleet, absl::Time deadline) {
  v1::ListJobsResponse all;
  all.set_is_operator(true);
  std::map<std::string, v1::CallerTotals> totals;
  const auto add = [&](const auto& daemon) -> absl::StatusOr<bool> {
    RETURN_IF_ERROR(CheckCanAsk(*daemon, {kJobsRevision, "ListJobs"}, deadline));
    ASSIGN_OR_RETURN(const auto listed, CallUnary(daemon->stub(), &Stub::ListJobs, {}, deadline));
    all.mutable_jobs()->MergeFrom(listed.jobs());
    all.set_is_operator(all.is_operator() && listed.is_operator());
    for (const v1::CallerTotals& own : listed.callers()) Add(own, totals[own.caller()]);
    return false;
  };
  RETURN_IF_ERROR(fleet.AskEach(deadline, add));
  std::stable_sort(
      all.mutable_jobs()->begin(), all.mutable_jobs()->end(),
      [](const v1::Job& a, const v1::Job& b) { return a.age_seconds() > b.age_seconds(); });
  for (const auto& [name, own] : totals) *all.add_callers() = own;
  return all;
}

absl::Status CancelJobOnAny(Fleet& fleet, const std::string& request_id, absl::Time deadline) {
  v1::CancelJobRequest request;
  request.set_request_id(request_id);
  absl::Status last;
  const auto cancel = [&](const auto& daemon) -> absl::StatusOr<bool> {
    RETURN_IF_ERROR(CheckCanAsk(*daemon, {kJobsRevision, "CancelJob"}, deadline));
    absl::Status status = CallUnary(daemon->stub(), &Stub::CancelJob, request, deadline).status();
    if (!status.ok() && ReasonOf(status) != kUnknownJob) return status;
    last = status;
    return status.ok();
  };
  RETURN_IF_ERROR(fleet.AskEach(deadline, cancel));
  return last;
}

}  // namespace gpulane::client
