#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace gpulane {

// Why a job cannot run now, though it might later. Callers see these words.
inline constexpr std::string_view kQueueFull = "queue-full";
inline constexpr std::string_view kDraining = "draining";
inline constexpr std::string_view kOutOfMemory = "out-of-memory";
inline constexpr std::string_view kDeviceFault = "device-fault";

// Of the status's payload, and of the reply's trailer.
inline constexpr std::string_view kReasonKey = "gpulane-reason";

inline absl::Status Unavailable(std::string_view reason, std::string_view message) {
  absl::Status status = absl::UnavailableError(message);
  status.SetPayload(kReasonKey, absl::Cord(reason));
  return status;
}

// Empty unless the daemon gave one: not so if it was gRPC or a proxy that failed.
inline std::string ReasonOf(const absl::Status& status) {
  return std::string(status.GetPayload(kReasonKey).value_or(absl::Cord()));
}

}  // namespace gpulane
