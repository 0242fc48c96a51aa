// How arrays go into messages and come out of them.
#pragma once

#include <span>
#include <string>

#include "absl/strings/cord.h"
#include "client/request.h"
#include "client/rpc/wire.h"

namespace gpulane::client {

using Stream = grpc::ClientReaderWriter<v1::RunStreamRequest, v1::RunStreamResponse>;

// Masks go in the request itself, where planning can read them.
inline constexpr int64_t kInlineBytes = 16 << 10;

// The first length of an array that flows.
inline constexpr int64_t kUnknownRows = -1;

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
