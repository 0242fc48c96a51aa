#pragma once

#include <utility>

#include "gpulane/v1/service.grpc.pb.h"
#include "server/call.h"

namespace gpulane::server {

// The RPCs. Each only translates its request into a Run.
class Service final : public v1::GpuLaneService::CallbackService {
 public:
  explicit Service(Host host) : host_(std::move(host)) {}

 private:
  using Context = grpc::CallbackServerContext;
  using Reactor = grpc::ServerUnaryReactor;

  Reactor* Increment(Context* context, const v1::IncrementRequest* request,
                     v1::IncrementResponse* response) override;
  Reactor* Convolve(Context* context, const v1::ConvolveRequest* request,
                    v1::ConvolveResponse* response) override;
  Reactor* Sort(Context* context, const v1::SortRequest* request,
                v1::SortResponse* response) override;
  Reactor* Reduce(Context* context, const v1::ReduceRequest* request,
                  v1::ReduceResponse* response) override;
  Reactor* Run(Context* context, const v1::RunRequest* request, v1::RunResponse* response) override;
  grpc::ServerBidiReactor<v1::RunStreamRequest, v1::RunStreamResponse>* RunStream(
      Context* context) override;
  Reactor* ListDevices(Context* context, const v1::ListDevicesRequest* request,
                       v1::ListDevicesResponse* response) override;

  const Host host_;
};

}  // namespace gpulane::server
