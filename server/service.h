#pragma once

#include <utility>

#include "gpulane/v1/service.grpc.pb.h"
#include "server/call.h"

namespace gpulane::server {

// The RPCs. Each only translates its request and hands it on.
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
  grpc::ServerBidiReactor<v1::RunStreamRequest, v1::RunStreamResponse>* Flow(
      Context* context) override;
  Reactor* CreateArray(Context* context, const v1::CreateArrayRequest* request,
                       v1::CreateArrayResponse* response) override;
  grpc::ServerReadReactor<v1::UploadRequest>* Upload(Context* context,
                                                     v1::UploadResponse* response) override;
  grpc::ServerWriteReactor<v1::DownloadResponse>* Download(
      Context* context, const v1::DownloadRequest* request) override;
  Reactor* ListArrays(Context* context, const v1::ListArraysRequest* request,
                      v1::ListArraysResponse* response) override;
  Reactor* DeleteArray(Context* context, const v1::DeleteArrayRequest* request,
                       v1::DeleteArrayResponse* response) override;
  Reactor* OpenRegion(Context* context, const v1::OpenRegionRequest* request,
                      v1::OpenRegionResponse* response) override;
  Reactor* ListDevices(Context* context, const v1::ListDevicesRequest* request,
                       v1::ListDevicesResponse* response) override;

  // Ends a call that needed no job.
  Reactor* Answer(Context* context, const absl::Status& status) const;

  const Host host_;
};

}  // namespace gpulane::server
