// Questions that go to every daemon that answers.
#pragma once

#include <string>

#include "client/fleet/fleet.h"

namespace gpulane::client {

absl::StatusOr<v1::ListArraysResponse> ListArraysOnEach(Fleet& fleet,
                                                        const v1::ListArraysRequest& request,
                                                        absl::Time deadline);

// A caller's totals are added up. The one who asks is an operator only if all say so.
absl::StatusOr<v1::ListJobsResponse> ListJobsOnEach(Fleet& fleet, absl::Time deadline);

absl::Status CancelJobOnAny(Fleet& fleet, const std::string& request_id, absl::Time deadline);

}  // namespace gpulane::client
