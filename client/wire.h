// What the transports share.
#pragma once

#include "absl/strings/cord.h"
#include "client/client.h"
#include "grpcpp/client_context.h"

namespace gpulane::client {

void SetTimeout(grpc::ClientContext& context, absl::Duration timeout);

absl::Status FromGrpc(const grpc::Status& status);

// The array's bytes, shared and not copied.
absl::Cord ToCord(const Array& array);

// Inputs larger than `inline_bytes` are left without their elements.
v1::RunRequest ToMessage(const Request& request, const CallOptions& options, int64_t inline_bytes);

// Builds a Reply's outputs from what the daemon sends, and trusts none of it.
class OutputCollector {
 public:
  // Starts an output, with the elements that it has.
  absl::Status Begin(const v1::NamedArray& output);
  absl::Status Append(std::string_view name, const absl::Cord& bytes);
  absl::StatusOr<std::vector<NamedArray>> Finish() &&;

 private:
  std::vector<NamedArray> outputs_;
  std::vector<std::span<char>> unfilled_;
};

}  // namespace gpulane::client
