#include "server/limits/advice.h"

#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/limit.h"
#include "base/status_macros.h"

namespace gpulane::server {
namespace {

struct Advice {
  // Empty if no flag sets the limit.
  std::string_view flag;
  std::string_view instead;
};

Advice AdviceFor(Limit limit, bool flows) {
  switch (limit) {
    case Limit::kRank: return {"--max-rank"};
    case Limit::kArraySize: return {"--max-array-size", flows ? "" : "use Flow"};
    case Limit::kWork: return {"--max-work", "split it"};
    case Limit::kRunTime: return {"--max-run-time", "split it"};
    case Limit::kDeviceMemory: return {"--device-memory", flows ? "" : "use Flow"};
    case Limit::kPinnedMemory: return {"--pinned-memory"};
    case Limit::kQueueLength: return {"--queue-length", "try again"};
    case Limit::kQueueMemory: return {"--queue-memory", "try again"};
    case Limit::kStoredMemory: return {"--stored-memory", "delete some, or use RunStream"};
    case Limit::kStoredArrays: return {"--max-arrays", "delete some"};
    case Limit::kArrayExpiry: return {"--array-expiry", "upload it again"};
    case Limit::kFlowState: return {"", "make the long axis the first, or use RunStream"};
    case Limit::kCallerShare: return {"--caller-share"};
    case Limit::kCalls: return {"--max-calls", "try again"};
    case Limit::kStreams: return {"--max-streams", "try again"};
    case Limit::kExchanges: return {"--max-connections", "try again"};
    case Limit::kSteps: return {"--max-steps"};
    case Limit::kMessageSize: return {"--max-message-size", "use RunStream"};
    case Limit::kReplyMemory: return {"--reply-memory", "try again, or use RunStream"};
    case Limit::kRegionMemory: return {"--region-memory", "use RunStream"};
    case Limit::kRegions: return {"--max-regions", "use RunStream"};
  }
  std::abort();
}

}  // namespace

absl::Status WithAdvice(const absl::Status& status, bool flows) {
  const std::vector<Limit> limits = LimitsOf(status);
  if (limits.empty()) return status;
  std::vector<std::string_view> flags;
  for (const Limit limit : limits) {
    if (const std::string_view flag = AdviceFor(limit, flows).flag; !flag.empty())
      flags.push_back(flag);
  }
  std::string message(status.message());
  if (!flags.empty()) absl::StrAppend(&message, " (", absl::StrJoin(flags, ", "), ")");
  // No other RPC helps with what is wrong in itself.
  const std::string_view instead = AdviceFor(limits[0], flows).instead;
  if (!instead.empty() && !absl::IsInvalidArgument(status))
    absl::StrAppend(&message, "; ", instead);
  absl::Status advised = Reworded(status, message);
  advised.ErasePayload(kLimitKey);
  return advised;
}

}  // namespace gpulane::server
