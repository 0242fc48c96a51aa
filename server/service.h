#pragma once

#include <string_view>

#include "gpulane/v1/service.grpc.pb.h"
#include "server/call.h"

namespace gpulane::server {

// The RPCs. Each only translates its request and hands it on.
//
// gRPC hands requests over as bytes, so that none is parsed before its Call is let in and its size
// is checked.
class Service final : public v1::GpuLaneService::Service {
 public:
  // `host` must outlive it.
  explicit Service(const Host& host);

 private:
  template <typename Request, typename Response>
  using Unary = grpc::ServerUnaryReactor* (*)(std::unique_ptr<Call>, const Request&, Response&);

  template <typename Request, typename Response>
  void AddUnary(std::string_view name, Rpc::Kind kind, Unary<Request, Response> serve);

  // `Handler` is gRPC's, for that way of streaming. `serve` gets the Call in place of the context.
  template <typename Handler, typename Serve>
  void Add(const Rpc& rpc, Serve serve);

  const Host& host_;
};

}  // namespace gpulane::server
