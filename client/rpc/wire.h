// Single RPCs, and what their errors mean.
#pragma once

#include <memory>
#include <stop_token>

#include "absl/time/time.h"
#include "base/byte_size.h"
#include "base/status_macros.h"
#include "gpulane/v1/service.grpc.pb.h"

namespace gpulane::client {

using Stub = v1::GpuLaneService::Stub;

inline constexpr int64_t kChunkBytes = 2 * kMiB;

std::shared_ptr<grpc::ClientContext> ContextUntil(absl::Time deadline,
                                                  const std::stop_token& stop = {});

absl::Status Malformed();
absl::Status Dropped();

// Whether the daemon lacks what was asked for, is out of reach, or lies behind a proxy that bars
// it.
inline bool IsDenied(const absl::Status& status) {
  return absl::IsUnimplemented(status) || absl::IsPermissionDenied(status) ||
         absl::IsFailedPrecondition(status);
}

// Of a call that has ended.
absl::Status FromGrpc(const grpc::Status& status, const grpc::ClientContext& context);

// For a call that this side did not cancel. gRPC cancels those that arrive as a daemon exits.
absl::Status CancelledAsUnavailable(const absl::Status& status);

// Makes a unary call, such as &Stub::Run.
template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> CallUnary(
    Stub& stub, grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
    const Request& request, absl::Time deadline, const std::stop_token& stop = {}) {
  const auto context = ContextUntil(deadline, stop);
  Response response;
  RETURN_IF_ERROR(FromGrpc((stub.*method)(context.get(), request, &response), *context));
  return response;
}

}  // namespace gpulane::client
