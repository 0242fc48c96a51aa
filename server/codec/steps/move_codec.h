// The steps that only rearrange an array.
#pragma once

#include "absl/status/statusor.h"
#include "gpu/ops/move/moves.h"
#include "gpulane/v1/operations.pb.h"

namespace gpulane::server {

absl::StatusOr<moves::Any> DecodeMove(const v1::Reshape& message);
absl::StatusOr<moves::Any> DecodeMove(const v1::Slice& message);
absl::StatusOr<moves::Any> DecodeMove(const v1::Transpose& message);
absl::StatusOr<moves::Any> DecodeMove(const v1::Broadcast& message);
absl::StatusOr<moves::Any> DecodeMove(const v1::Pad& message);
absl::StatusOr<moves::Any> DecodeMove(const v1::Roll& message);
absl::StatusOr<moves::Any> DecodeMove(const v1::Repeat& message);

}  // namespace gpulane::server
