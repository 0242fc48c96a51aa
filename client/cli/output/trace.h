#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"
#include "gpulane/v1/report.pb.h"

namespace gpulane::cli {

// The calls' timelines in Chrome's trace format, which Perfetto opens: a process for each device,
// and a thread for each lane.
absl::Status WriteTrace(const std::string& path, std::span<const v1::Report> reports);

}  // namespace gpulane::cli
