#pragma once

#include <atomic>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "base/clock.h"
#include "gpu/exec/report.h"
#include "gpu/exec/transport.h"
#include "gpu/plan/placement.h"

namespace gpulane {

// What a caller asks of the Runtime.
struct JobRequest {
  Plan plan;
  std::shared_ptr<Source> source;
  std::shared_ptr<Sink> sink;
  // Runs exactly once if the job is accepted, on any thread and with no lock held. By then the
  // device is done with the job and its memory is free.
  absl::AnyInvocable<void(absl::StatusOr<Report>)> done;

  // What a profiler calls it.
  uint64_t id = 0;
  // Who asks, for turns and shares, and whose quota its kept outputs count against. An empty one is
  // held to no share.
  std::string caller;
  std::string owner;
  Clock::time_point deadline = Clock::time_point::max();
  // The Runtime sets this to what its limit on work leaves for kernels to charge as they run.
  double spare_work = std::numeric_limits<double>::infinity();
  // Host memory that the request holds while it waits.
  int64_t host_bytes = 0;
  // Empty means the least loaded.
  std::optional<int> device;
  bool timeline = false;
  // It is a block of a flow.
  bool flows = false;
  // It is the next part of a call that is under way, which a full queue must not end.
  bool continues = false;
  // The submitting thread holds no lock, and may run the job itself if that is tiny and the device
  // has no other work. That is quicker than waking a worker.
  bool may_run_in_submit = false;
};

// An accepted request on its device, and how far it has come. Only the thread that runs it touches
// it, except for `cancelled` and Charge().
class Job final : public WorkMeter {
 public:
  Job(JobRequest accepted, Placement placed, const DeviceInfo& device);

  // Gets its device memory, unless it has it.
  absl::Status Start(Device& device);

  // In place of that, lays its buffers out in `memory`, which holds `placement.device_bytes`.
  void StartIn(char* memory);

  // Takes a kept output's buffer out of the job, which is complete. Null if that is empty.
  Buffer TakeBuffer(ValueId value);

  // Frees that memory, and lets go of all from outside. No lane may have work on it.
  void Release();

  // Not OK once the job should stop, and never OK again.
  absl::Status Interruption() const;
  absl::Status Charge(double multiply_adds) const override;

  // Whether every input has arrived, every kernel has run and every output has left.
  bool Complete() const;

  int64_t SizeOf(ValueId value) const { return plan.values[value].spec.bytes(); }
  // Whether its shape is known, and whether all of it is there besides.
  bool HasShape(ValueId value) const { return plan.values[value].bound == 0; }
  bool Whole(ValueId value) const { return HasShape(value) && ready_bytes[value] == SizeOf(value); }

  char* AddressOf(ValueId value) const { return addresses_[value]; }
  // After Start(), puts a value in device memory that is not the job's own, and outlives it.
  void Bind(ValueId value, void* address) { addresses_[value] = static_cast<char*>(address); }

  // The arguments of kernel `index`, but for the part.
  KernelArgs ArgsOf(int index) const;

  // Takes the length that kernel `index` counted, and plans anew all that waited for it. Fails if a
  // later step cannot take that length.
  absl::Status SetLength(int index, int64_t length);

  // An array to copy back. The outputs come last, so that a failed check stops them.
  struct Readback {
    enum class Kind : uint8_t { kCheck, kLength, kOutput };

    ValueId value;
    Kind kind;
    // A position in Plan::outputs, or for the other kinds in Plan::kernels.
    int index;
    int64_t sent = 0;
    // Pinned memory that the Sink gave for it.
    char* place = nullptr;
  };

  JobRequest request;
  const Plan& plan = request.plan;
  Placement placement;
  const Clock::time_point accepted_at = Clock::now();
  std::atomic<bool> cancelled = false;

  // Progress counts work as done once it is queued on a lane. For each value, the bytes from its
  // start that are there; for each kernel, the result rows that it has computed.
  std::vector<int64_t> ready_bytes;
  std::vector<int64_t> rows_done;
  // The first kernel that is not done, and how many outputs the Sink has been told of.
  int next_kernel = 0;
  int announced = 0;
  std::vector<Readback> readbacks;
  // The values that have to be copied from their origin.
  std::vector<ValueId> fetched;
  Report report;

 private:
  char* AddressOfBuffer(int buffer) const {
    return buffer == Placement::kNone ? nullptr : static_cast<char*>(buffers_[buffer].get());
  }
  void LocateValues();
  bool AllHaveShapes(std::span<const ValueId> values) const;
  absl::Status SetShape(ValueId id, const Shape& shape);
  absl::Status Replan(int index);
  void NameAlgorithms();

  mutable std::atomic<double> charged_ = 0;
  Device* device_ = nullptr;
  std::vector<Buffer> buffers_;
  std::vector<char*> addresses_;
  // Kernels that were planned for upper bounds.
  std::vector<int> awaiting_shapes_;
};

}  // namespace gpulane
