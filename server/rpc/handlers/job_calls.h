// The RPCs that show what runs on the daemon, and stop it.
#pragma once

#include "server/rpc/call.h"

namespace gpulane::server {

absl::StatusOr<v1::ListJobsResponse> ListJobs(const Call& asker);

absl::Status CancelJob(const Call& asker, std::string_view request_id);

}  // namespace gpulane::server
