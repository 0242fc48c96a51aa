#include "gpu/schedule/runtime.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/reason.h"
#include "base/status_macros.h"

namespace gpulane {
namespace {

// About as many as it takes to fill a host's memory bandwidth.
constexpr int kMaxCopiers = 8;

// The device that has most of the bytes of the stored arrays that `plan` reads, if it reads any.
std::optional<int> HomeOf(const Plan& plan) {
  std::map<int, int64_t> bytes;
  for (const Plan::Value& value : plan.values) {
    if (value.used && value.origin && value.origin->device != ExternalMemory::kHost) {
      bytes[value.origin->device] += value.spec.bytes();
    }
  }
  if (bytes.empty()) return std::nullopt;
  return std::ranges::max_element(bytes, {}, [](const auto& each) { return each.second; })->first;
}

absl::Status CheckArrays(const Plan& plan, const JobLimits& limits) {
  for (const Plan::Value& value : plan.values) {
    const ArraySpec& spec = value.spec;
    if (spec.rank() > limits.rank) {
      return InvalidArgument(spec.ToString(), " has ", spec.rank(), " axes; at most ", limits.rank,
                             " are allowed (--max-rank)");
    }
    if (spec.bytes() > limits.array_bytes) {
      return absl::ResourceExhaustedError(absl::StrCat(
          spec.ToString(), " takes ", FormatBytes(spec.bytes()), ", but an array may take ",
          FormatBytes(limits.array_bytes), " (--max-array-size); use Flow"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckWork(const Placement& placement, double limit) {
  double work = 0;
  for (const Placement::Kernel& kernel : placement.kernels) work += kernel.work;
  if (work <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrFormat("this call's work is about %.3g multiply-adds, but one may ask for %.3g "
                      "(--max-work); split it",
                      work, limit));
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

absl::Status Runtime::Probe() {
  for (const auto& scheduler : schedulers_) {
    absl::Status status = scheduler->device().Allocate(kAlignment).status();
    if (ReasonOf(status) == kDeviceFault) return status;
  }
  return absl::OkStatus();
}

absl::StatusOr<JobHandle> Runtime::Submit(JobRequest request) {
  RETURN_IF_ERROR(CheckArrays(request.plan, options_.job));
  if (!request.device) request.device = HomeOf(request.plan);
  if (request.device && (*request.device < 0 || *request.device >= device_count())) {
    return InvalidArgument("options.device is ", *request.device,
                           " but the daemon has devices 0 to ", device_count() - 1);
  }
  absl::InlinedVector<std::pair<int64_t, int>, 8> by_load;
  for (int device = 0; device < device_count(); ++device) {
    if (request.device.value_or(device) == device)
      by_load.emplace_back(schedulers_[device]->load(), device);
  }
  std::ranges::sort(by_load);

  // Devices may differ in size. If the job fits none, the last one says so.
  for (size_t i = 0;; ++i) {
    Scheduler& scheduler = *schedulers_[by_load[i].second];
    ASSIGN_OR_RETURN(Placement placement, Place(request.plan, scheduler.device()));
    const auto fits = [&](const Usage& usage) {
      return placement.device_bytes <= usage.max_job_bytes &&
             placement.kept_bytes <= usage.max_stored_bytes - usage.stored_bytes;
    };
    if (i + 1 == by_load.size() || fits(scheduler.usage())) {
      RETURN_IF_ERROR(CheckWork(placement, options_.job.work));
      return scheduler.Submit(std::move(request), std::move(placement));
    }
  }
}

}  // namespace gpulane
