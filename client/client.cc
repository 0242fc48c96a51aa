#include "client/client.h"

#include <algorithm>
#include <functional>

#include "absl/time/clock.h"
#include "base/quote.h"
#include "base/reason.h"
#include "base/status_macros.h"
#include "client/device/device_region.h"
#include "client/fleet/fleet.h"
#include "client/fleet/listings.h"
#include "client/transport/routing.h"

namespace gpulane::client {
namespace {

constexpr int kDescribeRevision = 2;

Request OneStep(const Array& input) {
  return {.inputs = {{"input", input}}, .steps = {v1::Step()}};
}

// A GPU's addresses differ from all of the host's.
std::span<const char> AddressesOf(const Array& array) {
  if (!array.on_device()) return array.bytes();
  return {static_cast<const char*>(array.device_data()), array.bytes().size()};
}

bool Overlap(std::span<const char> a, std::span<const char> b) {
  const std::less before;
  return before(std::max(a.data(), b.data(), before),
                std::min(a.data() + a.size(), b.data() + b.size(), before));
}

// Widens here those inputs that the daemon would not: all, or those that are outputs too.
absl::StatusOr<Request> WidenedHere(Request request, bool all) {
  for (auto& [name, array, handle] : request.inputs) {
    if (!array.widens() || !handle.empty() ||
        !(all || std::ranges::count(request.outputs, name) > 0))
      continue;
    ASSIGN_OR_RETURN(array, array.Widened());
  }
  return request;
}

}  // namespace

absl::StatusOr<Client> Client::Connect(std::string_view address, absl::Duration timeout) {
  return Connect(address, Credentials(), timeout);
}

absl::StatusOr<Client> Client::Connect(std::string_view address, const Credentials& credentials,
                                       absl::Duration timeout, std::string_view prefer) {
  ASSIGN_OR_RETURN(auto fleet, Fleet::Open(address, credentials, timeout, prefer));
  return Client(std::move(fleet));
}

Client Client::RetryingFor(absl::Duration span) const {
  Client client = *this;
  client.retry_for_ = span;
  return client;
}

absl::StatusOr<Reply> Client::Increment(const Array& input, const v1::Increment& how,
                                        const CallOptions& options) const {
  Request request = OneStep(input);
  *request.steps[0].mutable_increment() = how;
  return Run(request, options);
}

absl::StatusOr<Reply> Client::Convolve(const Array& input, const Array& mask,
                                       const v1::Convolve& how, const CallOptions& options) const {
  Request request = OneStep(input);
  request.inputs.push_back({"mask", mask});
  v1::Convolve& convolve = *request.steps[0].mutable_convolve() = how;
  convolve.clear_mask();
  convolve.mutable_mask()->set_ref("mask");
  return Run(request, options);
}

absl::StatusOr<Reply> Client::Sort(const Array& keys, const v1::Sort& how,
                                   const CallOptions& options) const {
  Request request = OneStep(keys);
  *request.steps[0].mutable_sort() = how;
  return Run(request, options);
}

absl::StatusOr<Reply> Client::Reduce(const Array& input, const v1::Reduce& how,
                                     const CallOptions& options) const {
  Request request = OneStep(input);
  *request.steps[0].mutable_reduce() = how;
  return Run(request, options);
}

absl::StatusOr<Reply> Client::Run(const Request& request, const CallOptions& options) const {
  if (std::ranges::none_of(request.inputs, &Array::widens, &NamedArray::array))
    return RunAsItIs(request, options);
  ASSIGN_OR_RETURN(const Request narrow, WidenedHere(request, /*all=*/false));
  absl::StatusOr<Reply> reply = RunAsItIs(narrow, options);
  // The device needs room for both the 16 bits and the 32.
  const std::string reason = ReasonOf(reply.status());
  if (reason != kDaemonTooOld && reason != kJobTooLarge) return reply;
  ASSIGN_OR_RETURN(const Request wide, WidenedHere(narrow, /*all=*/true));
  return RunAsItIs(wide, options);
}

absl::StatusOr<Reply> Client::RunAsItIs(const Request& request, const CallOptions& options) const {
  for (const NamedArray& input : request.inputs) {
    if (input.handle.empty() && options.into &&
        Overlap(AddressesOf(*options.into), AddressesOf(input.array)))
      return InvalidArgument("`into` overlaps the input ", Quote(input.name));
  }
  for (const Array* array : ArraysOnDevice(request, options))
    RETURN_IF_ERROR(array->device_memory().Synchronize());
  const RetryPolicy policy{absl::Now() + options.timeout, retry_for_, options.stop};
  const Affinity affinity = AffinityOf(request, options);
  Reply reply;
  const auto run = [&](const auto& daemon) -> absl::Status {
    ASSIGN_OR_RETURN(reply, Route({*daemon, request, options, policy.deadline, affinity.needed}));
    for (const NamedArray& output : reply.outputs) {
      if (!output.handle.empty()) fleet_->Remember(output.handle, daemon);
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(fleet_->Run(affinity, policy, run));
  return reply;
}

absl::StatusOr<v1::Description> Client::Describe(const Request& request,
                                                 const CallOptions& options) const {
  const RetryPolicy policy{absl::Now() + options.timeout, retry_for_, options.stop};
  Affinity affinity = AffinityOf(request, options);
  affinity.kind = Affinity::Kind::kAny;
  affinity.memory.clear();
  if (affinity.needed.revision <= kDescribeRevision)
    affinity.needed = {kDescribeRevision, "Describe"};
  v1::Description description;
  const auto describe = [&](const auto& daemon) -> absl::Status {
    ASSIGN_OR_RETURN(description, client::Describe({*daemon, request, options, policy.deadline,
                                                    affinity.needed}));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(fleet_->Run(affinity, policy, describe));
  return description;
}

absl::StatusOr<v1::StoredArray> Client::Put(const Array& array, const CallOptions& options) const {
  if (array.widens()) {
    ASSIGN_OR_RETURN(const Array wide, array.Widened());
    return Put(wide, options);
  }
  if (array.on_device()) RETURN_IF_ERROR(array.device_memory().Synchronize());
  const RetryPolicy policy{absl::Now() + options.timeout, retry_for_, options.stop};
  v1::StoredArray stored;
  const auto put = [&](const auto& daemon) -> absl::Status {
    ASSIGN_OR_RETURN(stored, PutArray(*daemon, array, options, policy.deadline));
    fleet_->Remember(stored.handle(), daemon);
    return absl::OkStatus();
  };
  v1::CreateArrayRequest created;
  created.set_dtype(array.dtype());
  RETURN_IF_ERROR(fleet_->Run(
      {.kind = Affinity::Kind::kStorage, .needed = Requirement::Of(created)}, policy, put));
  return stored;
}

absl::StatusOr<Array> Client::Get(const std::string& handle, const CallOptions& options) const {
  if (handle.empty()) return InvalidArgument("the handle is empty");
  const RetryPolicy policy{absl::Now() + options.timeout, retry_for_, options.stop};
  Array array;
  const auto get = [&](const auto& daemon) -> absl::Status {
    ASSIGN_OR_RETURN(array, GetArray(*daemon, handle, options, policy.deadline));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(fleet_->Run({.handles = {handle}}, policy, get));
  return array;
}

absl::Status Client::Delete(const std::string& handle, absl::Duration timeout) const {
  absl::Status status =
      fleet_->Run({.handles = {handle}}, {absl::Now() + timeout, retry_for_},
                  [&](const auto& daemon) { return DeleteArray(*daemon, handle, timeout); });
  fleet_->Forget(handle);
  return status;
}

absl::StatusOr<v1::ListArraysResponse> Client::ListArrays(const std::string& handle,
                                                          absl::Duration timeout) const {
  const absl::Time deadline = absl::Now() + timeout;
  if (handle.empty()) return ListArraysOnEach(*fleet_, {}, deadline);
  v1::ListArraysResponse listed;
  const auto find = [&](const auto& daemon) -> absl::Status {
    ASSIGN_OR_RETURN(listed, daemon->ListArrays(handle, deadline));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(fleet_->Run({.handles = {handle}}, {deadline, retry_for_}, find));
  return listed;
}

absl::StatusOr<v1::ListArraysResponse> Client::ListAllArrays(absl::Duration timeout) const {
  v1::ListArraysRequest request;
  request.set_all_callers(true);
  return ListArraysOnEach(*fleet_, request, absl::Now() + timeout);
}

absl::StatusOr<v1::ListJobsResponse> Client::ListJobs(absl::Duration timeout) const {
  return ListJobsOnEach(*fleet_, absl::Now() + timeout);
}

absl::Status Client::CancelJob(const std::string& request_id, absl::Duration timeout) const {
  return CancelJobOnAny(*fleet_, request_id, absl::Now() + timeout);
}

absl::StatusOr<Array> Client::AllocateOnDevice(Dtype dtype, Shape shape, int device,
                                               absl::Duration timeout) const {
  ASSIGN_OR_RETURN(const int64_t bytes, BytesFor(dtype, shape));
  const RetryPolicy policy{absl::Now() + timeout, retry_for_};
  std::shared_ptr<const DeviceMemory> memory;
  const auto open = [&](const auto& daemon) -> absl::Status {
    RETURN_IF_ERROR(daemon->CheckSingleDaemon(policy.deadline));
    ASSIGN_OR_RETURN(
        memory, OpenDeviceRegion(*daemon, device, std::max<int64_t>(bytes, 1), policy.deadline));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(fleet_->Run(
      {.kind = Affinity::Kind::kStorage, .needed = {2, "An array on a device"}}, policy, open));
  return Array::OnDevice(dtype, std::move(shape), std::move(memory));
}

absl::StatusOr<Array> Client::AllocateShared(Dtype dtype, Shape shape,
                                             absl::Duration timeout) const {
  ASSIGN_OR_RETURN(const int64_t bytes, BytesFor(dtype, shape));
  const RetryPolicy policy{absl::Now() + timeout, retry_for_};
  std::shared_ptr<SharedRegion> region;
  const auto open = [&](const auto& daemon) -> absl::Status {
    RETURN_IF_ERROR(daemon->CheckSingleDaemon(policy.deadline));
    ASSIGN_OR_RETURN(region,
                     daemon->OpenCallersRegion(std::max<int64_t>(bytes, 1), policy.deadline));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(fleet_->Run({Affinity::Kind::kStorage}, policy, open));
  return Array::Wrap(dtype, std::move(shape), {region, region->memory().data()});
}

absl::StatusOr<v1::ListDevicesResponse> Client::ListDevices(absl::Duration timeout) const {
  const absl::Time deadline = absl::Now() + timeout;
  v1::ListDevicesResponse devices;
  const auto list = [&](const auto& daemon) -> absl::Status {
    ASSIGN_OR_RETURN(devices, daemon->ListDevices(deadline));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(fleet_->Run({Affinity::Kind::kStorage}, {deadline, retry_for_}, list));
  return devices;
}

absl::StatusOr<bool> Client::Healthy(absl::Duration timeout) const {
  const absl::Time deadline = absl::Now() + timeout;
  bool serving = false;
  const auto check = [&](const auto& daemon) -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(serving, daemon->Serving(deadline));
    return serving;
  };
  RETURN_IF_ERROR(fleet_->AskEach(deadline, check));
  return serving;
}

}  // namespace gpulane::client
