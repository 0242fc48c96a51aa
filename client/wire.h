// What the transports share.
#pragma once

#include "absl/strings/cord.h"
#include "client/client.h"
#include "gpulane/v1/service.grpc.pb.h"

namespace gpulane::client {

using Stub = v1::GpuLaneService::Stub;
using Stream = grpc::ClientReaderWriter<v1::RunStreamRequest, v1::RunStreamResponse>;

inline constexpr int64_t kChunkBytes = 2 << 20;

// Masks go in the request itself, where planning can read them.
inline constexpr int64_t kInlineBytes = 16 << 10;

std::unique_ptr<grpc::ClientContext> ContextUntil(absl::Time deadline);

absl::Status Malformed();

absl::Status FromGrpc(const grpc::Status& status);

// The array's bytes, shared and not copied.
absl::Cord ToCord(const Array& array);

v1::RunStreamRequest ChunkOf(const std::string& name, const absl::Cord& bytes);

// Stops at a failed write, and tells whether there was none.
bool WriteInChunks(Stream& stream, const std::string& name, const Array& array);

// Refuses a request that protobuf cannot send.
absl::Status CheckFitsMessage(const v1::RunRequest& request);

// Copies `bytes` to the start of `unfilled`, and takes them off that.
absl::Status Fill(std::span<char>& unfilled, const absl::Cord& bytes);

}  // namespace gpulane::client
