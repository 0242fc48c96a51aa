#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status failure = (expression); !failure.ok()) return failure; \
  } while (false)

// ASSIGN_OR_RETURN(auto x, MightFail()); expands to several statements.
#define ASSIGN_OR_RETURN(target, ...) \
  GPULANE_ASSIGN_OR_RETURN(GPULANE_JOIN(status_or_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define GPULANE_ASSIGN_OR_RETURN(holder, target, ...)  \
  auto holder = (__VA_ARGS__);                         \
  if (!holder.ok()) return std::move(holder).status(); \
  target = *std::move(holder)
// NOLINTEND(bugprone-macro-parentheses)
#define GPULANE_JOIN(a, b) GPULANE_JOIN_EXPANDED(a, b)
#define GPULANE_JOIN_EXPANDED(a, b) a##b

namespace gpulane {

template <typename... Pieces>
absl::Status InvalidArgument(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// `status` with its code and payloads, and another message. OK stays OK.
inline absl::Status Reworded(const absl::Status& status, std::string_view message) {
  absl::Status reworded(status.code(), message);
  status.ForEachPayload(
      [&](std::string_view key, const absl::Cord& value) { reworded.SetPayload(key, value); });
  return reworded;
}

// `status` with "`context`: " before its message.
inline absl::Status Within(std::string_view context, const absl::Status& status) {
  if (status.ok() || context.empty()) return status;
  return Reworded(status, absl::StrCat(context, ": ", status.message()));
}

template <typename T>
absl::StatusOr<T> Within(std::string_view context, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return Within(context, result.status());
}

}  // namespace gpulane
