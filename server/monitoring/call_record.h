#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "gpulane/v1/report.pb.h"
#include "server/monitoring/log.h"
#include "server/security/local_peers.h"

namespace gpulane::server {

// What the log and the metrics are told of a call.
struct CallRecord {
  std::string_view request_id;
  // It lives as long as the program.
  std::string_view method;
  std::string_view identity;
  std::string_view peer;
  std::optional<LocalProcess> process;
  std::string_view traceparent;
  absl::Status status;
  double milliseconds = 0;
  // Null unless its work was done.
  const v1::Timing* timing = nullptr;
  int device = 0;
};

inline constexpr size_t kStages = 6;

// The name and the milliseconds of each stage.
std::array<std::pair<std::string_view, double>, kStages> StagesOf(const v1::Timing& timing);

// For a call that failed or was slow. A `traceparent` that is malformed is left out.
LogLine LogLineFor(const CallRecord& call);

// For one that is slow, and has yet to end.
LogLine LogLineForRunning(const CallRecord& call);

// Who makes the call, and from where.
void AddCaller(LogLine& line, const CallRecord& call);

}  // namespace gpulane::server
