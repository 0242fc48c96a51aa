#include "gpu/runtime/job.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"

namespace gpulane {

Job::Job(JobRequest accepted, Placement placed, const DeviceInfo& device)
    : request(std::move(accepted)),
      placement(std::move(placed)),
      ready_bytes(plan.values.size()),
      rows_done(plan.kernels.size()),
      report{.device = &device} {
  for (int i = 0; i < std::ssize(plan.checks); ++i)
    departures.push_back({plan.checks[i].flag, true, i});
  for (int i = 0; i < std::ssize(plan.outputs); ++i) {
    departures.push_back({plan.outputs[i].value, false, i});
  }
  for (const Plan::Step& step : plan.steps) {
    report.steps.push_back({step.operation, placement.methods[step.kernel].algorithm});
  }
}

absl::Status Job::Start(Device& device) {
  if (!buffers_.empty()) return absl::OkStatus();
  report.queue_ms = MillisecondsSince(accepted_at);
  const auto allocate = [&](int64_t bytes) {
    return bytes > 0 ? device.Allocate(bytes) : Buffer();
  };
  for (const Plan::Value& value : plan.values) {
    ASSIGN_OR_RETURN(buffers_.emplace_back(), allocate(value.used ? value.spec.bytes() : 0));
  }
  ASSIGN_OR_RETURN(buffers_.emplace_back(), allocate(placement.scratch_bytes));
  return absl::OkStatus();
}

absl::Status Job::Interruption() const {
  if (cancelled) return absl::CancelledError("the call was cancelled");
  if (Clock::now() >= request.deadline) return absl::DeadlineExceededError("the deadline passed");
  return absl::OkStatus();
}

bool Job::Complete() const {
  for (ValueId value = 0; value < std::ssize(plan.values); ++value) {
    if (plan.values[value].used && ready_bytes[value] < SizeOf(value)) return false;
  }
  return std::ranges::all_of(departures, [&](const Departure& departure) {
    return departure.sent == SizeOf(departure.value);
  });
}

Call Job::CallOf(int index) const {
  const auto view = [&](ValueId value) {
    return View{plan.values[value].AsOperand(), AddressOf(value)};
  };
  Call call{.method = placement.methods[index], .scratch = buffers_.back().get()};
  for (const ValueId value : plan.kernels[index].operands) call.operands.push_back(view(value));
  for (const ValueId value : plan.kernels[index].results) call.results.push_back(view(value));
  return call;
}

}  // namespace gpulane
