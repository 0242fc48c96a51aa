// Failures that do not depend on the input, such as a mistyped mask. Once one of many files has
// met one, no more are begun.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"

namespace gpulane::cli {

inline constexpr std::string_view kEveryInputKey = "gpulane-every-input";

inline absl::Status ForEveryInput(absl::Status status) {
  status.SetPayload(kEveryInputKey, absl::Cord());
  return status;
}

template <typename T>
absl::StatusOr<T> ForEveryInput(absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return ForEveryInput(result.status());
}

inline bool HoldsForEveryInput(const absl::Status& status) {
  return status.GetPayload(kEveryInputKey).has_value();
}

}  // namespace gpulane::cli
