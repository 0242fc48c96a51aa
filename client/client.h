#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/default_address.h"
#include "base/reason.h"
#include "client/array.h"
#include "client/credentials.h"
#include "client/request.h"
#include "gpulane/v1/service.pb.h"

namespace gpulane::client {

inline constexpr absl::Duration kDefaultRetryFor = absl::Seconds(10);

class Fleet;

// A connection to a daemon, or to several that take turns (docs/scaling.md). Safe from any thread,
// and cheap to copy. Calls block, and return the daemon's own status if it refuses, with
// its reason code for ReasonOf(). What a daemon is too old for is FailedPrecondition. Inputs are
// sent without a copy, so leave their elements unchanged during a call.
class Client {
 public:
  // `address` is HOST:PORT or unix:PATH, or several with commas between them. A host's name stands
  // for all of its addresses. Unavailable as soon as it is clear that nothing is at any.
  static absl::StatusOr<Client> Connect(std::string_view address = kDefaultAddress,
                                        absl::Duration timeout = absl::Seconds(10));
  // FailedPrecondition if something is there, but TLS with it fails. A wrong token shows at each
  // call. `prefer` is an IP address, usually that of this node: a daemon there gets the first try
  // of every job, and failing that one on this host.
  static absl::StatusOr<Client> Connect(std::string_view address, const Credentials& credentials,
                                        absl::Duration timeout = absl::Seconds(10),
                                        std::string_view prefer = "");

  // A copy that tries an Unavailable job again for this long, and not for kDefaultRetryFor.
  Client RetryingFor(absl::Duration span) const;

  absl::StatusOr<Reply> Increment(const Array& input, const v1::Increment& how = {},
                                  const CallOptions& options = {}) const;

  // `mask` takes the place of `how.mask`.
  absl::StatusOr<Reply> Convolve(const Array& input, const Array& mask,
                                 const v1::Convolve& how = {},
                                 const CallOptions& options = {}) const;

  absl::StatusOr<Reply> Sort(const Array& keys, const v1::Sort& how = {},
                             const CallOptions& options = {}) const;

  absl::StatusOr<Reply> Reduce(const Array& input, const v1::Reduce& how,
                               const CallOptions& options = {}) const;

  absl::StatusOr<Reply> Run(const Request& request, const CallOptions& options = {}) const;

  // Plans the request and runs nothing. An input needs no elements: Array::Wrap() takes null. With
  // Transport::kFlow it plans a flow, which is a Flow's if any input's first length is 0.
  absl::StatusOr<v1::Description> Describe(const Request& request,
                                           const CallOptions& options = {}) const;

  // Stored arrays, which stay on a device between calls. `options` name the transport, the timeout,
  // and for Put() the device and the expiry.
  absl::StatusOr<v1::StoredArray> Put(const Array& array, const CallOptions& options = {}) const;
  absl::StatusOr<Array> Get(const std::string& handle, const CallOptions& options = {}) const;
  absl::Status Delete(const std::string& handle, absl::Duration timeout = absl::Seconds(10)) const;
  // Those of all daemons that answer, or the one with this handle.
  absl::StatusOr<v1::ListArraysResponse> ListArrays(
      const std::string& handle = "", absl::Duration timeout = absl::Seconds(10)) const;
  // Those of every caller, for an operator.
  absl::StatusOr<v1::ListArraysResponse> ListAllArrays(
      absl::Duration timeout = absl::Seconds(10)) const;

  // An array of zeros in memory that the device copies from and to directly. Making one is slow, so
  // reuse it, but not after a call that timed out or was stopped, whose copies may still be landing
  // in it. Only on the daemon's host.
  absl::StatusOr<Array> AllocateShared(Dtype dtype, Shape shape,
                                       absl::Duration timeout = absl::Seconds(60)) const;

  // An array of zeros in the memory of the daemon's GPU with this index, which this process's
  // kernels can use too. As an input or `into`, nothing of it crosses the bus. A call first waits
  // for all of this process's work on that GPU, and its results are complete when it returns. The
  // same advice on reuse holds. It stays valid if the daemon ends. FailedPrecondition if the daemon
  // is on another host, or the device is no GPU that this process sees.
  absl::StatusOr<Array> AllocateOnDevice(Dtype dtype, Shape shape, int device = 0,
                                         absl::Duration timeout = absl::Seconds(60)) const;

  // The calls that this caller may see, on all daemons that answer, and their callers' totals.
  absl::StatusOr<v1::ListJobsResponse> ListJobs(absl::Duration timeout = absl::Seconds(10)) const;
  // Ends one of those with Aborted.
  absl::Status CancelJob(const std::string& request_id,
                         absl::Duration timeout = absl::Seconds(10)) const;

  // Of several daemons, the one that Put() uses.
  absl::StatusOr<v1::ListDevicesResponse> ListDevices(
      absl::Duration timeout = absl::Seconds(10)) const;

  // Whether any daemon says that it is serving.
  absl::StatusOr<bool> Healthy(absl::Duration timeout = absl::Seconds(10)) const;

 private:
  friend class Flow;

  explicit Client(std::shared_ptr<Fleet> fleet) : fleet_(std::move(fleet)) {}

  absl::StatusOr<Reply> RunAsItIs(const Request& request, const CallOptions& options) const;

  std::shared_ptr<Fleet> fleet_;
  absl::Duration retry_for_ = kDefaultRetryFor;
};

}  // namespace gpulane::client
