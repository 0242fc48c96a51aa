#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "grpcpp/impl/service_type.h"
#include "server/rpc/unary_call.h"

namespace gpulane::server {

inline constexpr std::string_view kServiceName = "gpulane.v1.GpuLaneService";

// The RPCs, and reflection. Each only translates its request and hands it on.
//
// This takes the place of the generated service, so that gRPC neither waits for a request nor
// parses it before its Call is let in.
class Service final : public grpc::Service {
 public:
  // `state` must outlive it.
  explicit Service(const ServerState& state);

 private:
  template <typename Request, typename Response>
  void AddUnary(std::string_view name, Rpc::Kind kind,
                absl::Status (*serve)(UnaryCall&, const Request&, Response&));

  // `start` makes the reactor from the Call, and if there is only one response, from that too.
  template <typename Response, typename Start>
  void Add(const Rpc& rpc, Start start, std::string_view service = kServiceName);

  const ServerState& state_;
  // gRPC keeps only pointers to them.
  std::deque<std::string> paths_;
};

}  // namespace gpulane::server
