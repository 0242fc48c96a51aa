#include "gpu/exec/mapped_run.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/status_macros.h"
#include "gpu/exec/trace.h"

namespace gpulane {
namespace {

constexpr int64_t kMaxMappedBytes = kSlotBytes / kMaxMappedJobs;

void StageIn(Job& job) {
  const auto start = Clock::now();
  for (ValueId id = 0; id < std::ssize(job.plan.values); ++id) {
    const Plan::Value& value = job.plan.values[id];
    if (!value.constant || !value.used) continue;
    std::ranges::copy(*value.constant, reinterpret_cast<std::byte*>(job.AddressOf(id)));
    job.report.bytes_in += job.SizeOf(id);
  }
  job.report.stage_in_ms = MillisecondsSince(start);
}

absl::Status Launch(Job& job, char* memory, LaneGroup& lanes) {
  RETURN_IF_ERROR(job.Interruption());
  const TraceRange range("tiny", job.request.id);
  job.StartIn(memory);
  StageIn(job);
  for (int index = 0; index < std::ssize(job.plan.kernels); ++index) {
    const Plan::Kernel& kernel = job.plan.kernels[index];
    if (kernel.cut.total_rows() == 0) continue;
    KernelArgs args = job.ArgsOf(index);
    args.part.rows = {0, kernel.cut.result_rows};
    const auto launch = [&](Lane& lane) { return lane.Launch(kernel.op, args); };
    RETURN_IF_ERROR(lanes.Queue(Activity::kKernel, kernel.steps, launch).status());
  }
  return absl::OkStatus();
}

absl::Status Deliver(Job& job, const LaneGroup& lanes, Range launches) {
  RETURN_IF_ERROR(lanes.AddTimes(launches, job.report, job.request.timeline));
  const auto start = Clock::now();
  for (int port = 0; port < std::ssize(job.plan.outputs); ++port) {
    const Plan::Port& output = job.plan.outputs[port];
    const std::string_view bytes(job.AddressOf(output.value), job.SizeOf(output.value));
    ASSIGN_OR_RETURN(char* const place, job.request.sink->Begin(port, job.plan.SpecOf(output)));
    if (place != nullptr) {
      std::ranges::copy(bytes, place);
    } else if (!bytes.empty()) {
      job.request.sink->Put({port, absl::Cord(bytes)});
    }
    job.report.bytes_out += std::ssize(bytes);
  }
  job.report.stage_out_ms = MillisecondsSince(start);
  return absl::OkStatus();
}

}  // namespace

bool RunsMapped(const Job& job) {
  const auto own = [](const Plan::Value& value) {
    return !value.origin && !value.target && !value.kept;
  };
  const auto elementwise = [](const Plan::Kernel& kernel) {
    return kernel.elementwise.has_value();
  };
  return job.placement.device_bytes <= kMaxMappedBytes && job.plan.inputs.empty() &&
         std::ranges::all_of(job.plan.kernels, elementwise) &&
         std::ranges::all_of(job.plan.values, own);
}

std::vector<absl::Status> RunMapped(std::span<Job* const> jobs, LanePool& pool, SlotPool& slots) {
  LaneGroup lanes(pool, /*overlap=*/false);
  const std::vector<Slot> slot = slots.AcquireUpTo(1);
  std::vector<absl::Status> outcomes(jobs.size());
  std::array<Range, kMaxMappedJobs> launches;
  for (size_t i = 0; i < jobs.size(); ++i) {
    launches[i].begin = lanes.queued();
    outcomes[i] = Launch(*jobs[i], *slot[0] + i * kMaxMappedBytes, lanes);
    launches[i].end = lanes.queued();
  }
  const absl::Status drained = lanes.Drain();
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (!drained.ok()) outcomes[i] = drained;
    if (outcomes[i].ok()) outcomes[i] = Deliver(*jobs[i], lanes, launches[i]);
  }
  return outcomes;
}

}  // namespace gpulane
