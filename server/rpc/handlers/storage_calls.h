// The RPCs that make and move stored arrays. Each is a job, and each reactor deletes itself. As for
// a UnaryCall, a single request is read as a stream's.
#pragma once

#include "server/rpc/unary_call.h"

namespace gpulane::server {

using DownloadReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, v1::DownloadResponse>;

ReadingReactor* StartCreateArray(std::unique_ptr<RpcCall> call, v1::CreateArrayResponse& response);

ReadingReactor* StartUpload(std::unique_ptr<RpcCall> call, v1::UploadResponse& response);

DownloadReactor* StartDownload(std::unique_ptr<RpcCall> call);

}  // namespace gpulane::server
