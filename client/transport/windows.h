#pragma once

#include <deque>
#include <span>

#include "base/thread_pool.h"
#include "client/rpc/local_connection.h"
#include "client/transport/chunks.h"
#include "client/transport/outputs.h"

namespace gpulane::client {

// Passes one call's arrays through two ring buffers in shared memory, while the device copies too.
// v1::Windows has the protocol.
class Windows {
 public:
  Windows(std::span<char> inward, std::span<char> outward, OutputCollector& collector,
          ThreadPool& copiers, Progress* progress);

  // In the order in which they pass.
  void AddInput(std::span<char> bytes) { input_.Add(bytes); }

  // Moves all arrays of a call that has been sent, and gives its answer.
  absl::StatusOr<v1::ExchangeResponse> Pump(LocalConnection& connection, const WaitLimit& limit);

 private:
  // One window and the arrays that pass through it. Bytes are counted from the call's start.
  struct Ring {
    void Add(std::span<char> array);
    bool CanCopy() const { return done < std::min(allowed, total); }
    void CopyPiece(ThreadPool& copiers);

    const std::span<char> window;
    const bool inward;
    const ByteCounter counter;
    // How far the daemon lets it go.
    int64_t allowed = 0;
    int64_t total = 0;
    int64_t done = 0;
    // What is left of each.
    std::deque<std::span<char>> arrays;
  };

  absl::Status Take(const v1::WindowProgress& progress);
  absl::Status Expect(const google::protobuf::RepeatedPtrField<v1::NamedArray>& outputs);

  Ring input_;
  Ring output_;
  OutputCollector& collector_;
  ThreadPool& copiers_;
};

}  // namespace gpulane::client
