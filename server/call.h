#pragma once

#include <functional>
#include <string>

#include "gpu/runtime/runtime.h"
#include "gpulane/v1/service.pb.h"
#include "grpcpp/server_context.h"
#include "server/codec/holdings.h"
#include "server/reply_budget.h"

namespace gpulane::server {

// What all calls share. It outlives them.
struct Host {
  Runtime& runtime;
  int64_t max_message_bytes;
  std::unique_ptr<ReplyBudget> replies;
  Holdings holdings;
  // Told, on any thread, of each call that ends in a device fault.
  std::function<void(const absl::Status&)> on_fault;
};

// What every compute RPC does alike: its id, deadline and caller, and how it ends.
class Call {
 public:
  Call(const Host& host, grpc::CallbackServerContext& context);

  const Host& host() const { return host_; }

  // Completes `job` from the RPC and `options`, and submits it.
  absl::StatusOr<JobHandle> Submit(JobRequest job, const v1::Options& options) const;

  v1::Report Encode(const Report& report) const;

  // The status to finish the RPC with. This is the one place where errors become gRPC's. Call it
  // once, as it sets the trailers.
  grpc::Status Conclude(const absl::Status& status) const;

 private:
  const Host& host_;
  grpc::CallbackServerContext& context_;
  const std::string id_;
};

}  // namespace gpulane::server
