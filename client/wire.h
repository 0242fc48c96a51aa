// What the transports share.
#pragma once

#include "absl/strings/cord.h"
#include "client/client.h"
#include "gpulane/v1/service.grpc.pb.h"

namespace gpulane::client {

using Stub = v1::GpuLaneService::Stub;

inline constexpr int64_t kChunkBytes = 2 << 20;

// Masks go in the request itself, where planning can read them.
inline constexpr int64_t kInlineBytes = 16 << 10;

std::unique_ptr<grpc::ClientContext> ContextUntil(absl::Time deadline);

absl::Status Malformed();

absl::Status FromGrpc(const grpc::Status& status);

// The array's bytes, shared and not copied.
absl::Cord ToCord(const Array& array);

v1::RunStreamRequest ChunkOf(const std::string& name, const absl::Cord& bytes);

// Refuses a request that protobuf cannot send.
absl::Status CheckFitsMessage(const v1::RunRequest& request);

// Copies `bytes` to the start of `unfilled`, and takes them off that.
absl::Status Fill(std::span<char>& unfilled, const absl::Cord& bytes);

// Builds a Reply's outputs from what the daemon sends, and trusts none of it.
class OutputCollector {
 public:
  // Outputs may lie in `into`, which is this span of a region.
  OutputCollector(Array into, v1::RegionSpan span)
      : into_(std::move(into)), span_(std::move(span)) {}

  // Starts an output, with the elements that it has.
  absl::Status Begin(const v1::NamedArray& output);
  absl::Status Append(std::string_view name, const absl::Cord& bytes);
  absl::StatusOr<std::vector<NamedArray>> Finish() &&;

 private:
  absl::StatusOr<Array> PlaceFor(const v1::Array& sent) const;

  Array into_;
  v1::RegionSpan span_;
  std::vector<NamedArray> outputs_;
  std::vector<std::span<char>> unfilled_;
};

}  // namespace gpulane::client
