#include "client/client.h"

#include "absl/time/clock.h"
#include "base/byte_size.h"
#include "base/status_macros.h"
#include "client/transports.h"
#include "client/wire.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "grpcpp/create_channel.h"

namespace gpulane::client {
namespace {

// Up to one chunk, a stream has nothing to overlap.
constexpr int64_t kMaxUnaryBytes = kMiB;

bool IsOnThisHost(std::string_view address) {
  return address.starts_with("127.") || address.starts_with("localhost:") ||
         address.starts_with("[::1]:");
}

Request OneStep(const Array& input) {
  return {.inputs = {{"input", input}}, .steps = {v1::Step()}};
}

}  // namespace

absl::StatusOr<Client> Client::Connect(std::string_view address, absl::Duration timeout) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // Or a failure to connect would be remembered by the next Client too.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  if (IsOnThisHost(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  auto channel = grpc::CreateCustomChannel(std::string(address), grpc::InsecureChannelCredentials(),
                                           arguments);

  const auto deadline = absl::ToChronoTime(absl::Now() + timeout);
  while (true) {
    const grpc_connectivity_state state = channel->GetState(/*try_to_connect=*/true);
    if (state == GRPC_CHANNEL_READY) return Client(std::move(channel));
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE || state == GRPC_CHANNEL_SHUTDOWN ||
        !channel->WaitForStateChange(state, deadline)) {
      return absl::UnavailableError(absl::StrCat("no daemon answers at ", address));
    }
  }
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
  int64_t bytes = 0;
  for (const NamedArray& input : request.inputs) bytes += std::ssize(input.array.bytes());
  Stub stub(channel_);
  if (options.transport == Transport::kUnary) return RunUnary(stub, request, options);
  if (options.transport == Transport::kAuto && bytes <= kMaxUnaryBytes) {
    // The daemon refuses a message or a reply that is too large for it.
    absl::StatusOr<Reply> reply = RunUnary(stub, request, options);
    if (!absl::IsResourceExhausted(reply.status())) return reply;
  }
  return RunStream(stub, request, options);
}

absl::StatusOr<v1::ListDevicesResponse> Client::ListDevices(absl::Duration timeout) const {
  grpc::ClientContext context;
  SetTimeout(context, timeout);
  v1::ListDevicesResponse response;
  RETURN_IF_ERROR(FromGrpc(Stub(channel_).ListDevices(&context, {}, &response)));
  return response;
}

absl::StatusOr<bool> Client::Healthy(absl::Duration timeout) const {
  namespace health = grpc::health::v1;
  grpc::ClientContext context;
  SetTimeout(context, timeout);
  health::HealthCheckRequest request;
  request.set_service(v1::GpuLaneService::service_full_name());
  health::HealthCheckResponse response;
  RETURN_IF_ERROR(FromGrpc(health::Health::Stub(channel_).Check(&context, request, &response)));
  return response.status() == health::HealthCheckResponse::SERVING;
}

}  // namespace gpulane::client
