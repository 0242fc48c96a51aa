// The RPCs that make and move stored arrays. Each is a job, and each reactor deletes itself.
#pragma once

#include "grpcpp/support/server_callback.h"
#include "server/call.h"

namespace gpulane::server {

using UploadReactor = grpc::ServerReadReactor<v1::UploadRequest>;
using DownloadReactor = grpc::ServerWriteReactor<v1::DownloadResponse>;

grpc::ServerUnaryReactor* StartCreateArray(const Host& host, grpc::CallbackServerContext& context,
                                           const v1::CreateArrayRequest& request,
                                           v1::CreateArrayResponse& response);

UploadReactor* StartUpload(const Host& host, grpc::CallbackServerContext& context,
                           v1::UploadResponse& response);

DownloadReactor* StartDownload(const Host& host, grpc::CallbackServerContext& context,
                               const v1::DownloadRequest& request);

}  // namespace gpulane::server
