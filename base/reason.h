// Reason codes, which tell a program why its call failed. proto/gpulane/v1/service.proto explains
// each. They travel in a status's payload, and in a reply's trailer.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace gpulane {

// Of Unavailable: the call might work later.
inline constexpr std::string_view kQueueFull = "queue-full";
inline constexpr std::string_view kDraining = "draining";
inline constexpr std::string_view kOutOfMemory = "out-of-memory";
inline constexpr std::string_view kDeviceFault = "device-fault";
inline constexpr std::string_view kExchangeExpired = "exchange-expired";

// Of ResourceExhausted.
inline constexpr std::string_view kMessageTooLarge = "message-too-large";
inline constexpr std::string_view kJobTooLarge = "job-too-large";
inline constexpr std::string_view kArrayTooLarge = "array-too-large";
inline constexpr std::string_view kTooMuchWork = "too-much-work";
inline constexpr std::string_view kStoreFull = "store-full";
inline constexpr std::string_view kRegionsFull = "regions-full";

// Of NotFound.
inline constexpr std::string_view kUnknownHandle = "unknown-handle";
inline constexpr std::string_view kUnknownRegion = "unknown-region";
inline constexpr std::string_view kUnknownJob = "unknown-job";

// Of InvalidArgument.
inline constexpr std::string_view kUnknownField = "unknown-field";
inline constexpr std::string_view kUnsupportedAlgorithm = "unsupported-algorithm";
inline constexpr std::string_view kCannotFlow = "cannot-flow";

// Of DeadlineExceeded.
inline constexpr std::string_view kStalled = "stalled";
inline constexpr std::string_view kRanTooLong = "ran-too-long";

// Of Aborted.
inline constexpr std::string_view kCancelledByOperator = "cancelled-by-operator";
inline constexpr std::string_view kCancelledByCaller = "cancelled-by-caller";

// Of FailedPrecondition, from the client itself: the daemon lacks something that the request uses.
inline constexpr std::string_view kDaemonTooOld = "daemon-too-old";

inline constexpr std::string_view kReasonKey = "gpulane-reason";

// OK stays OK, and an empty reason adds none.
inline absl::Status WithReason(std::string_view reason, absl::Status status) {
  if (!reason.empty()) status.SetPayload(kReasonKey, absl::Cord(reason));
  return status;
}

inline absl::Status Unavailable(std::string_view reason, std::string_view message) {
  return WithReason(reason, absl::UnavailableError(message));
}

inline absl::Status Exhausted(std::string_view reason, std::string_view message) {
  return WithReason(reason, absl::ResourceExhaustedError(message));
}

// Empty unless one was given: not so if it was gRPC or a proxy that failed.
inline std::string ReasonOf(const absl::Status& status) {
  return std::string(status.GetPayload(kReasonKey).value_or(absl::Cord()));
}

}  // namespace gpulane
