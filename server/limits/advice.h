#pragma once

#include "absl/status/status.h"

namespace gpulane::server {

// `status` as it is to leave the daemon. If it comes from limits, its message gains their flags and
// what the caller can do instead, which differs for a call that `flows`.
absl::Status WithAdvice(const absl::Status& status, bool flows = false);

}  // namespace gpulane::server
