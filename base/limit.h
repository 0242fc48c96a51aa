// Which limits an error comes from. The code that enforces a limit states the facts, and marks its
// error so. Only the program that set the limit knows what its users call it, and what to advise.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace gpulane {

enum class Limit : uint8_t {
  kRank,
  kArraySize,
  kWork,
  kRunTime,
  kDeviceMemory,
  kPinnedMemory,
  kQueueLength,
  kQueueMemory,
  kStoredMemory,
  kStoredArrays,
  kArrayExpiry,
  kFlowState,
  kCallerShare,
  kCalls,
  kStreams,
  kExchanges,
  kSteps,
  kMessageSize,
  kReplyMemory,
  kRegionMemory,
  kRegions,
};

inline constexpr std::string_view kLimitKey = "gpulane-limits";

// `status`, marked with one more limit. OK stays OK.
inline absl::Status PastLimit(Limit limit, absl::Status status) {
  absl::Cord limits = status.GetPayload(kLimitKey).value_or(absl::Cord());
  limits.Append(std::string(1, static_cast<char>(limit)));
  status.SetPayload(kLimitKey, limits);
  return status;
}

// In the order in which they were marked.
inline std::vector<Limit> LimitsOf(const absl::Status& status) {
  std::vector<Limit> limits;
  for (const char each : std::string(status.GetPayload(kLimitKey).value_or(absl::Cord())))
    limits.push_back(static_cast<Limit>(each));
  return limits;
}

}  // namespace gpulane
