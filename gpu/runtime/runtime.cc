#include "gpu/runtime/runtime.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"

namespace gpulane {
namespace {

// About as many as it takes to fill a host's memory bandwidth.
constexpr int kMaxCopiers = 8;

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

absl::StatusOr<JobHandle> Runtime::Submit(JobRequest request) {
  if (!request.device) {
    const auto& idlest = *std::ranges::min_element(schedulers_, {}, &Scheduler::load);
    return idlest->Submit(std::move(request));
  }
  const int device = *request.device;
  if (device < 0 || device >= device_count()) {
    return InvalidArgument("options.device is ", device, " but the daemon has devices 0 to ",
                           device_count() - 1);
  }
  return schedulers_[device]->Submit(std::move(request));
}

}  // namespace gpulane
