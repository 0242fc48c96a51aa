#include "gpu/schedule/exported_allocation.h"

#include <chrono>
#include <future>
#include <memory>
#include <utility>

#include "base/status_macros.h"
#include "gpu/plan/transfer_plans.h"

namespace gpulane {
namespace {

struct NoTransport final : Source, Sink {
  std::optional<Piece> Take(int64_t) override { return std::nullopt; }
  int64_t Room() override { return 0; }
  void Put(Piece) override {}
};

JobRequest JobFor(const ExportRequest& request) {
  const auto transport = std::make_shared<NoTransport>();
  return {.plan = PlanToAllocate({DType::kUint8, {request.bytes}}),
          .source = transport,
          .sink = transport,
          .caller = request.owner,
          .owner = request.owner,
          .device = request.device};
}

}  // namespace

absl::Status CheckCanExport(const Runtime& runtime, const ExportRequest& request) {
  ASSIGN_OR_RETURN(const Estimate estimate, runtime.Describe(JobFor(request)));
  return estimate.refusal;
}

absl::StatusOr<ExportedAllocation> AllocateExported(Runtime& runtime, const ExportRequest& request,
                                                    absl::FunctionRef<bool()> abandoned) {
  constexpr std::chrono::milliseconds kAskEvery(20);
  ExportedAllocation allocation;
  JobRequest job = JobFor(request);
  job.allocate_kept = [&](Device& device, int64_t bytes) -> absl::StatusOr<Buffer> {
    ASSIGN_OR_RETURN(ExportedMemory memory, device.AllocateExported(bytes));
    allocation.file = std::move(memory.file);
    return std::move(memory.buffer);
  };
  std::promise<absl::Status> done;
  std::future<absl::Status> outcome = done.get_future();
  job.done = [&allocation, done = std::move(done)](absl::StatusOr<Report> report) mutable {
    if (report.ok()) allocation.memory = std::move(report->kept[0]);
    done.set_value(report.status());
  };
  ASSIGN_OR_RETURN(const JobHandle handle, runtime.Submit(std::move(job)));
  while (outcome.wait_for(kAskEvery) == std::future_status::timeout) {
    if (abandoned()) handle.Cancel(absl::CancelledError("nobody waits for the region"));
  }
  RETURN_IF_ERROR(outcome.get());
  allocation.memory.exported = true;
  return allocation;
}

}  // namespace gpulane
