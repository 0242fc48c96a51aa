#include "gpu/schedule/runtime.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/limit.h"
#include "base/reason.h"
#include "base/status_macros.h"

namespace gpulane {
namespace {

// About as many as it takes to fill a host's memory bandwidth.
constexpr int kMaxCopiers = 8;

// The device that has most of the bytes of the stored arrays that `plan` reads, if it reads any.
std::optional<int> DeviceOfInputs(const Plan& plan) {
  std::map<int, int64_t> bytes;
  for (const Plan::Value& value : plan.values) {
    if (value.used && value.origin && value.origin->device != ExternalMemory::kHost) {
      bytes[value.origin->device] += value.spec.bytes();
    }
  }
  if (bytes.empty()) return std::nullopt;
  return std::ranges::max_element(bytes, {}, [](const auto& each) { return each.second; })->first;
}

// The device that the job has to run on, if any. No other can reach exported memory.
absl::StatusOr<std::optional<int>> RequiredDevice(const JobRequest& request) {
  std::optional<int> required = request.device;
  const auto require = [&](int device) {
    if (std::exchange(required, device).value_or(device) == device) return absl::OkStatus();
    return InvalidArgument("a region is on device ", device,
                           ", but options.device or another region has the call run on another");
  };
  if (request.plan.output_device) RETURN_IF_ERROR(require(*request.plan.output_device));
  for (const Plan::Value& value : request.plan.values) {
    if (value.origin && value.origin->exported) RETURN_IF_ERROR(require(value.origin->device));
  }
  return required;
}

absl::Status CheckRanks(const Plan& plan, int limit) {
  for (const Plan::Value& value : plan.values) {
    const ArraySpec& spec = value.spec;
    if (spec.rank() <= limit) continue;
    return PastLimit(Limit::kRank, InvalidArgument(spec.ToString(), " has ", spec.rank(),
                                                   " axes; at most ", limit, " are allowed"));
  }
  return absl::OkStatus();
}

absl::Status CheckSize(const Plan& plan, const Placement& placement, const JobLimits& limits) {
  for (const Plan::Value& value : plan.values) {
    const ArraySpec& spec = value.spec;
    if (spec.bytes() <= limits.array_bytes) continue;
    return PastLimit(
        Limit::kArraySize,
        Exhausted(kArrayTooLarge,
                  absl::StrCat(spec.ToString(), " takes ", FormatBytes(spec.bytes()),
                               ", but an array may take ", FormatBytes(limits.array_bytes))));
  }
  const double work = placement.TotalWork();
  if (work <= limits.work) return absl::OkStatus();
  return PastLimit(
      Limit::kWork,
      Exhausted(
          kTooMuchWork,
          absl::StrFormat("this call's work is about %.3g multiply-adds, but one may ask for %.3g",
                          work, limits.work)));
}

}  // namespace

Runtime::Runtime(const RuntimeOptions& options)
    : options_(options), copiers_(std::min(kMaxCopiers, AvailableCores())) {}

absl::StatusOr<std::unique_ptr<Runtime>> Runtime::Create(
    std::vector<std::unique_ptr<Device>> devices, const RuntimeOptions& options) {
  std::unique_ptr<Runtime> runtime(new Runtime(options));
  for (std::unique_ptr<Device>& device : devices) {
    ASSIGN_OR_RETURN(auto executor, Executor::Create(std::move(device), options.lanes,
                                                     options.pinned_bytes, runtime->copiers_));
    runtime->schedulers_.push_back(std::make_unique<Scheduler>(std::move(executor), options.queue));
  }
  return runtime;
}

Runtime::~Runtime() {
  // All stop before any goes, because a job may hold another device's memory.
  for (const auto& scheduler : schedulers_) scheduler->Stop();
}

absl::Status Runtime::Probe() const {
  for (const auto& scheduler : schedulers_) {
    absl::Status status = scheduler->device().Check();
    if (ReasonOf(status) == kDeviceFault) return status;
  }
  return absl::OkStatus();
}

void Runtime::ReleaseIdleMemory() {
  if (options_.release_after == Clock::duration()) return;
  for (const auto& scheduler : schedulers_) scheduler->ReleaseIfIdleFor(options_.release_after);
}

int64_t Runtime::least_memory_budget() const {
  int64_t budget = info(0).memory_budget;
  for (const auto& scheduler : schedulers_)
    budget = std::min(budget, scheduler->info().memory_budget);
  return budget;
}

absl::StatusOr<JobHandle> Runtime::Submit(JobRequest request) {
  ASSIGN_OR_RETURN(Estimate estimate, ChooseDevice(request));
  RETURN_IF_ERROR(estimate.refusal);
  request.spare_work = options_.job.work - estimate.placement.TotalWork();
  request.max_run_time = options_.job.run_time;
  return schedulers_[estimate.device->index]->Submit(std::move(request),
                                                     std::move(estimate.placement));
}

absl::StatusOr<Estimate> Runtime::Describe(const JobRequest& request) const {
  ASSIGN_OR_RETURN(Estimate estimate, ChooseDevice(request));
  estimate.refusal.Update(
      schedulers_[estimate.device->index]->CheckCanRun(request, estimate.placement));
  return estimate;
}

absl::StatusOr<Estimate> Runtime::ChooseDevice(const JobRequest& request) const {
  RETURN_IF_ERROR(CheckRanks(request.plan, options_.job.rank));
  ASSIGN_OR_RETURN(std::optional<int> named, RequiredDevice(request));
  if (!named) named = DeviceOfInputs(request.plan);
  if (named && (*named < 0 || *named >= device_count())) {
    return InvalidArgument("options.device is ", *named, " but the daemon has devices 0 to ",
                           device_count() - 1);
  }
  absl::InlinedVector<std::pair<int64_t, int>, 8> by_load;
  for (int device = 0; device < device_count(); ++device) {
    if (named.value_or(device) == device) by_load.emplace_back(schedulers_[device]->load(), device);
  }
  std::ranges::sort(by_load);

  // Devices may differ in size. If the job fits none, the last one says so.
  for (size_t i = 0;; ++i) {
    const Scheduler& scheduler = *schedulers_[by_load[i].second];
    const Device& device = scheduler.device();
    ASSIGN_OR_RETURN(Placement placement, request.placements
                                              ? request.placements->On(request.plan, device)
                                              : Place(request.plan, device));
    const auto fits = [&](const Usage& usage) {
      return placement.device_bytes <= usage.max_job_bytes &&
             placement.kept_bytes <= usage.max_stored_bytes - usage.stored_bytes;
    };
    if (i + 1 < by_load.size() && !fits(scheduler.usage())) continue;
    absl::Status refusal = CheckSize(request.plan, placement, options_.job);
    return Estimate{&scheduler.info(), std::move(placement), std::move(refusal)};
  }
}

}  // namespace gpulane
