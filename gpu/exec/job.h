#pragma once

#include <atomic>
#include <functional>
#include <limits>
#include <map>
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

// Whether the thread that submits a job holds no lock, and may run the job itself if there is no
// other to go first. That is quicker than waking a worker.
enum class RunInSubmit : uint8_t {
  kNever,
  // If it is tiny and the device has no other work, so that at most one such thread ever waits.
  kIfTiny,
  // Also if it takes a few milliseconds, for a thread that serves no other caller.
  kIfBrief,
};

// What a caller asks of the Runtime.
struct JobRequest {
  Plan plan;
  // Those of the plan that this is a copy of, or null.
  std::shared_ptr<Placements> placements;
  std::shared_ptr<Source> source;
  std::shared_ptr<Sink> sink;
  // Or null.
  std::shared_ptr<Windows> windows;
  // Runs exactly once if the job is accepted, on any thread and with no lock held. By then the
  // device is done with the job and its memory is free.
  absl::AnyInvocable<void(absl::StatusOr<Report>)> done;

  // Told of the kernels' time as it adds up, in milliseconds, before `done`. It may be empty.
  std::function<void(double)> on_kernel_time;
  // Makes the memory of kept outputs. If it is empty, Device::Allocate() does.
  std::function<absl::StatusOr<Buffer>(Device&, int64_t bytes)> allocate_kept;

  // What a profiler calls it.
  uint64_t id = 0;
  // Who asks, for turns and shares, and whose quota its kept outputs count against. An empty one is
  // held to no share.
  std::string caller;
  std::string owner;
  Clock::time_point deadline = Clock::time_point::max();
  // The Runtime sets this to what its limit on work leaves for kernels to charge as they run.
  double spare_work = std::numeric_limits<double>::infinity();
  // And this to how long its bursts may take in all, or 0 for any time.
  Clock::duration max_run_time{};
  // Host memory that the request holds while it waits.
  int64_t host_bytes = 0;
  // Empty means the least loaded.
  std::optional<int> device;
  bool timeline = false;
  // It is a block of a flow.
  bool flows = false;
  // It is the next part of a call that is under way, which a full queue must not end.
  bool continues = false;
  // The source has all of its bytes already.
  bool inputs_at_hand = false;
  RunInSubmit run_in_submit = RunInSubmit::kNever;
};

// An accepted request on its device, and how far it has come. Only the thread that runs it touches
// it, except for `cancelled`, Charge() and progress().
class Job final : public WorkMeter {
 public:
  Job(JobRequest accepted, Placement placed, const DeviceInfo& device);

  // Gets its device memory, unless it has it. Each kept output is an allocation of its own, and all
  // other buffers share one. In place of that they can lie in `memory`, which the device can reach.
  absl::Status Start(Device& device, char* memory = nullptr);

  bool started() const { return device_ != nullptr; }

  // Takes a kept output's buffer out of the job, which is complete. Null if that is empty.
  Buffer TakeBuffer(ValueId value);

  // Frees that memory, and lets go of all from outside. No lane may have work on it.
  void Release();

  // Around each burst. Only the time between the two counts against the limit.
  void BeginBurst();
  void EndBurst();

  // Tells the request of the kernel time that the report has gained since the last time.
  void PassOnKernelTime();

  // The share of its work that the bursts so far have done.
  double progress() const { return progress_; }

  // Not OK once the job should stop, and never OK again.
  absl::Status Interruption() const;
  absl::Status Charge(double multiply_adds) const override;

  // Whether every input has arrived, every kernel has run and every output has left.
  bool Complete() const;

  int64_t SizeOf(ValueId value) const { return plan.values[value].spec.bytes(); }
  // Whether its shape is known, and whether all of it is there besides.
  bool HasShape(ValueId value) const { return plan.values[value].bound == 0; }
  bool Whole(ValueId value) const { return HasShape(value) && ready_bytes[value] == SizeOf(value); }
  bool AllHaveShapes(std::span<const ValueId> values) const;

  char* AddressOf(ValueId value) const { return addresses_[value]; }
  // After Start(), puts a value in device memory that is not the job's own, and outlives it.
  void Bind(ValueId value, void* address) { addresses_[value] = static_cast<char*>(address); }

  // The arguments of kernel `index`, but for the part.
  KernelArgs ArgsOf(int index) const;

  // Queues kernel `index` for each of these parts.
  absl::Status Launch(int index, std::span<const Part> parts, Lane& lane, const WorkMeter* meter);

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
    // Where it is copied to whole: pinned memory, or that of Plan::output_device.
    char* place = nullptr;
  };

  // Takes the bytes of a check, which may fail the job, or those of a length.
  absl::Status TakeWord(const Readback& readback, std::string_view bytes);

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

  // What a PreparedCache has lent, by the position of the kernel.
  struct PreparedMemory {
    std::string key;
    std::shared_ptr<const Buffer> memory;
    bool ready;
  };
  std::map<int, PreparedMemory> prepared;

 private:
  char* AddressOfBuffer(int buffer) const {
    return buffer == Placement::kNone ? nullptr : static_cast<char*>(buffers_[buffer].get());
  }
  void LocateValues();
  absl::Status SetShape(ValueId id, const Shape& shape);
  absl::Status Replan(int index);
  void NameAlgorithms();
  double WorkShareDone() const;

  mutable std::atomic<double> charged_ = 0;
  std::atomic<double> progress_ = 0;
  double kernel_ms_passed_on_ = 0;
  Clock::duration run_time_{};
  std::optional<Clock::time_point> burst_began_;
  Device* device_ = nullptr;
  Buffer shared_;
  // Those that lie in `shared_` own nothing.
  std::vector<Buffer> buffers_;
  std::vector<char*> addresses_;
  // Kernels that were planned for upper bounds.
  std::vector<int> awaiting_shapes_;
};

}  // namespace gpulane
