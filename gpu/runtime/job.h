#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "gpu/runtime/clock.h"
#include "gpu/runtime/placement.h"
#include "gpu/runtime/report.h"
#include "gpu/runtime/transport.h"

namespace gpulane {

// What a caller asks of the Runtime.
struct JobRequest {
  Plan plan;
  std::shared_ptr<Source> source;
  std::shared_ptr<Sink> sink;
  // Runs exactly once if the job is accepted, on any thread and with no lock held. By then the
  // device is done with the job and its memory is free.
  absl::AnyInvocable<void(absl::StatusOr<Report>)> done;

  // Who asks. Limits that hold for each caller go by it.
  std::string caller;
  Clock::time_point deadline = Clock::time_point::max();
  // Host memory that the request holds while it waits.
  int64_t host_bytes = 0;
  // Empty means the least loaded.
  std::optional<int> device;
  bool timeline = false;
};

// An accepted request on its device, and how far it has come. Only the thread that runs it touches
// it, except for `cancelled`.
class Job {
 public:
  Job(JobRequest accepted, Placement placed, const DeviceInfo& device);

  // Gets its device memory, unless it has it.
  absl::Status Start(Device& device);

  // Frees that memory. No lane may have work on it.
  void Release() { buffers_.clear(); }

  // Not OK once the job should stop.
  absl::Status Interruption() const;

  // Whether every input has arrived, every kernel has run and every output has left.
  bool Complete() const;

  int64_t SizeOf(ValueId value) const { return plan.values[value].spec.bytes(); }
  char* AddressOf(ValueId value) const { return static_cast<char*>(buffers_[value].get()); }

  // The arguments of kernel `index`, but for the part.
  Call CallOf(int index) const;

  // An array to copy back: first the checks, so that a failed one stops the outputs.
  struct Departure {
    ValueId value;
    // A position in Plan::checks or Plan::outputs.
    bool is_check;
    int port;
    int64_t sent = 0;
  };

  JobRequest request;
  const Plan& plan = request.plan;
  const Placement placement;
  const Clock::time_point accepted_at = Clock::now();
  std::atomic<bool> cancelled = false;

  // Progress counts work as done once it is queued on a lane. For each value, the bytes from its
  // start that are there; for each kernel, the result rows that it has computed.
  std::vector<int64_t> ready_bytes;
  std::vector<int64_t> rows_done;
  std::vector<Departure> departures;
  Report report;

 private:
  // One for each value, then the scratch.
  std::vector<Buffer> buffers_;
};

}  // namespace gpulane
