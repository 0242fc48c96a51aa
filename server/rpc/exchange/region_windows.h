#pragma once

#include <deque>
#include <functional>

#include "base/mutex.h"
#include "server/limits/stall_timer.h"
#include "server/rpc/whole_run.h"

namespace gpulane::server {

// The daemon's side of a call's v1::Windows. It checks what the caller says of its progress, and
// reads none of the memory itself. Safe from any thread.
class RegionWindows final : public CallWindows {
 public:
  // Runs on the job's thread, with no lock held.
  using Send = std::function<void(v1::WindowProgress)>;

  RegionWindows(const StallLimits& limits, Send send)
      : send_(std::move(send)), stall_timer_(limits) {}

  // It holds the regions from Open() until Close(), which must follow the end of the job.
  absl::Status Open(const v1::Windows& spans, const CallerResources& resources);
  void Close();

  // Takes the caller's progress.
  absl::Status Advance(const v1::WindowProgress& progress);

  // An error once the caller has kept the job waiting for too long.
  absl::Status CheckStall(Clock::time_point now);

  absl::Status ExpectInputs(const DecodedRequest& request) override;
  void Announce(const v1::NamedArray& output, int64_t bytes, bool passes) override;

  std::optional<Arrival> NextInput(int64_t max_bytes) override;
  void InputCopied(int64_t bytes) override;
  std::span<char> NextRoom(int64_t max_bytes) override;
  void OutputCopied(int64_t bytes) override;

 private:
  // The counts are of bytes since the start of the call.
  struct Ring {
    absl::Status Open(const v1::RegionSpan& span, const CallerResources& resources);
    // The next bytes to copy, as far as `end` or the ring's own.
    std::span<char> Take(int64_t end);

    ExternalMemory memory;
    int64_t length = 0;
    // What is known to pass, what the caller has written or read, what the job has taken to copy,
    // and what it has copied.
    int64_t total = 0;
    int64_t by_caller = 0;
    int64_t taken = 0;
    int64_t copied = 0;
  };

  struct Input {
    int port;
    // Where it ends among the bytes that pass.
    int64_t end;
  };

  void SendProgress() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Send send_;

  Mutex mutex_;
  Ring input_ ABSL_GUARDED_BY(mutex_);
  Ring output_ ABSL_GUARDED_BY(mutex_);
  // Those that have bytes left to take.
  std::deque<Input> inputs_ ABSL_GUARDED_BY(mutex_);
  int64_t unannounced_outputs_ ABSL_GUARDED_BY(mutex_) = 0;
  v1::WindowProgress unsent_ ABSL_GUARDED_BY(mutex_);
  StallTimer stall_timer_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane::server
