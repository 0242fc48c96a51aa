// The RPCs that make and move stored arrays. Each is a job, and each reactor deletes itself.
#pragma once

#include "grpcpp/support/server_callback.h"
#include "server/call.h"

namespace gpulane::server {

using UploadReactor = grpc::ServerReadReactor<grpc::ByteBuffer>;
using DownloadReactor = grpc::ServerWriteReactor<v1::DownloadResponse>;

grpc::ServerUnaryReactor* StartCreateArray(std::unique_ptr<Call> call,
                                           const v1::CreateArrayRequest& request,
                                           v1::CreateArrayResponse& response);

UploadReactor* StartUpload(std::unique_ptr<Call> call, v1::UploadResponse& response);

DownloadReactor* StartDownload(std::unique_ptr<Call> call, grpc::ByteBuffer& request);

}  // namespace gpulane::server
