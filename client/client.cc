#include "client/client.h"

#include <algorithm>
#include <functional>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/byte_size.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "client/mover.h"
#include "client/transports.h"
#include "grpc/health/v1/health.grpc.pb.h"

namespace gpulane::client {
namespace {

// Up to one chunk, a stream has nothing to overlap.
constexpr int64_t kMaxUnaryBytes = kMiB;
// Past this, several ranges at once repay their further calls.
constexpr int64_t kMaxStreamBytes = 16 * kMiB;

Request OneStep(const Array& input) {
  return {.inputs = {{"input", input}}, .steps = {v1::Step()}};
}

bool Overlap(std::span<const char> a, std::span<const char> b) {
  const std::less before;
  return before(std::max(a.data(), b.data(), before),
                std::min(a.data() + a.size(), b.data() + b.size(), before));
}

// A slow link that is split eight ways may be too slow for the daemon.
bool Stalled(const absl::Status& status) {
  return absl::IsDeadlineExceeded(status) && absl::StrContains(status.message(), "--stall-timeout");
}

// Whether a call that failed so on its way through the store might yet work as one stream: the
// store is full, a proxy spreads the ranges over several daemons, or it lets only some methods
// pass.
bool StoreIsClosed(const absl::Status& status) {
  return absl::IsResourceExhausted(status) || absl::IsNotFound(status) ||
         absl::IsUnimplemented(status) || absl::IsPermissionDenied(status) || Stalled(status);
}

absl::StatusOr<Reply> RunAnyWay(const Errand& errand, int64_t unshared_bytes, bool by_span) {
  // The store would put the copies in other calls, and a stream feeds a GPU too slowly for its
  // copies and kernels to meet.
  const bool timeline = errand.options.timeline;
  if (unshared_bytes <= kMaxUnaryBytes || timeline) {
    // Small or stored inputs may give a large result, which only the daemon can tell.
    Errand modest = errand;
    if (!timeline) modest.max_reply_bytes = kMaxStreamBytes;
    absl::StatusOr<Reply> reply = RunUnary(modest, by_span);
    if (!absl::IsResourceExhausted(reply.status())) return reply;
  }
  if ((unshared_bytes <= kMaxUnaryBytes || unshared_bytes > kMaxStreamBytes) && !by_span &&
      !timeline) {
    absl::StatusOr<Reply> reply = RunThroughStore(errand, Transport::kAuto);
    if (!StoreIsClosed(reply.status())) return reply;
  }
  absl::StatusOr<Reply> reply = RunStream(errand, by_span);
  const bool may_flow = !errand.options.store && unshared_bytes > kInlineBytes;
  if (!absl::IsResourceExhausted(reply.status()) || !may_flow) return reply;
  absl::StatusOr<Reply> flowed = RunFlow(errand);
  if (!absl::IsInvalidArgument(flowed.status()) && !absl::IsResourceExhausted(flowed.status()))
    return flowed;
  return absl::ResourceExhaustedError(
      absl::StrCat(reply.status().message(), ". As a flow: ", flowed.status().message()));
}

// Has `move` put or get one stored array of this size.
absl::Status MoveStored(Connections& connections, int64_t bytes, const CallOptions& options,
                        absl::FunctionRef<absl::Status(Mover&)> move) {
  if (options.transport == Transport::kUnary || options.transport == Transport::kFlow)
    return InvalidArgument(
        "a stored array moves only by the transports stream, parallel and shared");
  const absl::Time deadline = absl::Now() + options.timeout;
  const auto by = [&](Transport way) -> absl::Status {
    ASSIGN_OR_RETURN(const auto mover, Mover::Create(connections, way, deadline, options));
    return move(*mover);
  };
  if (options.transport != Transport::kAuto) return by(options.transport);
  if (bytes > kMaxStreamBytes) {
    // Through a proxy, the other connections may lead to other daemons.
    if (absl::Status status = by(Transport::kAuto); !absl::IsNotFound(status) && !Stalled(status))
      return status;
  }
  return by(Transport::kStream);
}

}  // namespace

absl::StatusOr<Client> Client::Connect(std::string_view address, absl::Duration timeout) {
  return Connect(address, Credentials(), timeout);
}

absl::StatusOr<Client> Client::Connect(std::string_view address, const Credentials& credentials,
                                       absl::Duration timeout) {
  ASSIGN_OR_RETURN(auto connections, Connections::Open(address, credentials, timeout));
  return Client(std::move(connections));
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
  const Errand errand{*connections_, request, options, absl::Now() + options.timeout};
  bool shares = options.into && connections_->SpanOf(options.into->bytes());
  int64_t unshared_bytes = 0;
  for (const NamedArray& input : request.inputs) {
    if (!input.handle.empty()) continue;
    if (options.into && Overlap(options.into->bytes(), input.array.bytes()))
      return InvalidArgument("`into` overlaps the input ", Quote(input.name));
    const int64_t bytes = std::ssize(input.array.bytes());
    const bool shared = bytes > kInlineBytes && connections_->SpanOf(input.array.bytes());
    shares |= shared;
    unshared_bytes += shared ? 0 : bytes;
  }
  switch (options.transport) {
    case Transport::kUnary: return RunUnary(errand);
    case Transport::kStream: return RunStream(errand);
    case Transport::kFlow: return RunFlow(errand);
    case Transport::kParallel: return RunThroughStore(errand, Transport::kParallel);
    case Transport::kShared:
      if (!shares) return RunThroughStore(errand, Transport::kShared);
      break;
    case Transport::kAuto: break;
  }
  return RunAnyWay(errand, unshared_bytes, shares);
}

absl::StatusOr<v1::StoredArray> Client::Put(const Array& array, const CallOptions& options) const {
  absl::StatusOr<v1::StoredArray> stored;
  const auto put = [&](Mover& mover) {
    return (stored = mover.Put(array, options.device, options.expiry)).status();
  };
  RETURN_IF_ERROR(MoveStored(*connections_, std::ssize(array.bytes()), options, put));
  return stored;
}

absl::StatusOr<Array> Client::Get(const std::string& handle, const CallOptions& options) const {
  if (handle.empty()) return InvalidArgument("the handle is empty");
  ASSIGN_OR_RETURN(const v1::ListArraysResponse listed, ListArrays(handle, options.timeout));
  if (listed.arrays_size() != 1) return Malformed();
  const v1::StoredArray& stored = listed.arrays(0);
  ASSIGN_OR_RETURN(Array array,
                   Array::Allocate(stored.dtype(), {stored.shape().begin(), stored.shape().end()}));
  const auto get = [&](Mover& mover) { return mover.Get(handle, array); };
  RETURN_IF_ERROR(MoveStored(*connections_, std::ssize(array.bytes()), options, get));
  return array;
}

absl::Status Client::Delete(const std::string& handle, absl::Duration timeout) const {
  return DeleteArray(*connections_, handle, timeout);
}

absl::StatusOr<v1::ListArraysResponse> Client::ListArrays(const std::string& handle,
                                                          absl::Duration timeout) const {
  v1::ListArraysRequest request;
  request.set_handle(handle);
  v1::ListArraysResponse response;
  RETURN_IF_ERROR(FromGrpc(connections_->stub().ListArrays(
      ContextUntil(absl::Now() + timeout).get(), request, &response)));
  return response;
}

absl::StatusOr<Array> Client::AllocateShared(Dtype dtype, Shape shape,
                                             absl::Duration timeout) const {
  ASSIGN_OR_RETURN(const int64_t bytes, BytesFor(dtype, shape));
  ASSIGN_OR_RETURN(const auto region,
                   connections_->OpenRegion(std::max<int64_t>(bytes, 1), absl::Now() + timeout));
  return Array::Wrap(dtype, std::move(shape), {region, region->memory().data()});
}

absl::StatusOr<v1::ListDevicesResponse> Client::ListDevices(absl::Duration timeout) const {
  v1::ListDevicesResponse response;
  RETURN_IF_ERROR(FromGrpc(
      connections_->stub().ListDevices(ContextUntil(absl::Now() + timeout).get(), {}, &response)));
  return response;
}

absl::StatusOr<bool> Client::Healthy(absl::Duration timeout) const {
  namespace health = grpc::health::v1;
  health::HealthCheckRequest request;
  request.set_service(v1::GpuLaneService::service_full_name());
  health::HealthCheckResponse response;
  RETURN_IF_ERROR(
      FromGrpc(health::Health::Stub(connections_->channel())
                   .Check(ContextUntil(absl::Now() + timeout).get(), request, &response)));
  return response.status() == health::HealthCheckResponse::SERVING;
}

}  // namespace gpulane::client
