// What the transports share.
#pragma once

#include "absl/strings/cord.h"
#include "base/status_macros.h"
#include "client/request.h"
#include "gpulane/v1/service.grpc.pb.h"

namespace gpulane::client {

using Stub = v1::GpuLaneService::Stub;
using Stream = grpc::ClientReaderWriter<v1::RunStreamRequest, v1::RunStreamResponse>;

inline constexpr int64_t kChunkBytes = 2 << 20;

// Masks go in the request itself, where planning can read them.
inline constexpr int64_t kInlineBytes = 16 << 10;

// The first length of an array that flows.
inline constexpr int64_t kUnknownRows = -1;

std::shared_ptr<grpc::ClientContext> ContextUntil(absl::Time deadline,
                                                  const std::stop_token& stop = {});

// Adds to one side of a Progress, if there is one.
class ByteCounter {
 public:
  ByteCounter() = default;
  static ByteCounter Sent(Progress* progress) {
    return ByteCounter(progress != nullptr ? &progress->sent : nullptr);
  }
  static ByteCounter Received(Progress* progress) {
    return ByteCounter(progress != nullptr ? &progress->received : nullptr);
  }

  void Restart() const {
    if (bytes_ != nullptr) bytes_->total = bytes_->done = 0;
  }
  void Expect(int64_t count) const {
    if (bytes_ != nullptr) bytes_->total += count;
  }
  void Add(int64_t count) const {
    if (bytes_ != nullptr) bytes_->done += count;
  }

 private:
  explicit ByteCounter(Progress::Bytes* bytes) : bytes_(bytes) {}

  Progress::Bytes* bytes_ = nullptr;
};

absl::Status Malformed();

// Of a call that has ended.
absl::Status FromGrpc(const grpc::Status& status, const grpc::ClientContext& context);

// For a call that this side did not cancel. gRPC cancels those that arrive as a daemon exits.
absl::Status CancelledAsUnavailable(const absl::Status& status);

// Makes a unary call, such as &Stub::Run.
template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> CallUnary(
    Stub& stub, grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
    const Request& request, absl::Time deadline, const std::stop_token& stop = {}) {
  const auto context = ContextUntil(deadline, stop);
  Response response;
  RETURN_IF_ERROR(FromGrpc((stub.*method)(context.get(), request, &response), *context));
  return response;
}

// The array's bytes, shared and not copied.
absl::Cord ToCord(const Array& array);

v1::RunStreamRequest ChunkOf(const std::string& name, const absl::Cord& bytes);

// Stops at a failed write, and tells whether there was none.
bool WriteInChunks(Stream& stream, const std::string& name, const Array& array,
                   ByteCounter counter = {});

// Refuses a request that protobuf cannot send.
absl::Status CheckFitsMessage(const v1::RunRequest& request);

// Copies `bytes` to the start of `unfilled`, and takes them off that.
absl::Status Fill(std::span<char>& unfilled, const absl::Cord& bytes);

}  // namespace gpulane::client
