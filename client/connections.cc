#include "client/connections.h"

#include <utility>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "grpcpp/create_channel.h"

namespace gpulane::client {
namespace {

bool IsOnThisHost(std::string_view address) {
  return address.starts_with("127.") || address.starts_with("localhost:") ||
         address.starts_with("[::1]:");
}

std::shared_ptr<grpc::Channel> NewChannel(std::string_view address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // Or channels would share one connection, and remember each other's failures to make it.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Left to itself, gRPC lets each call buffer tens of MiB that nobody has asked for yet.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 4 * kChunkBytes);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 2 * kChunkBytes);
  if (IsOnThisHost(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(std::string(address), grpc::InsecureChannelCredentials(),
                                   arguments);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Connections>> Connections::Open(std::string_view address,
                                                               absl::Duration timeout) {
  auto opened = std::make_shared<Connections>();
  for (int i = 0; i < kParallel; ++i) {
    opened->stubs_.push_back(
        std::make_unique<Stub>(opened->channels_.emplace_back(NewChannel(address))));
  }
  const auto deadline = absl::ToChronoTime(absl::Now() + timeout);
  while (true) {
    const grpc_connectivity_state state = opened->channel()->GetState(/*try_to_connect=*/true);
    if (state == GRPC_CHANNEL_READY) return opened;
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE || state == GRPC_CHANNEL_SHUTDOWN ||
        !opened->channel()->WaitForStateChange(state, deadline)) {
      return absl::UnavailableError(absl::StrCat("no daemon answers at ", address));
    }
  }
}

absl::StatusOr<std::shared_ptr<SharedRegion>> Connections::OpenRegion(int64_t bytes,
                                                                      absl::Time deadline) {
  {
    const std::lock_guard lock(mutex_);
    RETURN_IF_ERROR(out_of_reach_);
  }
  v1::OpenRegionRequest request;
  request.set_bytes(bytes);
  v1::OpenRegionResponse offer;
  RETURN_IF_ERROR(FromGrpc(stub().OpenRegion(ContextUntil(deadline).get(), request, &offer)));
  absl::StatusOr<std::shared_ptr<SharedRegion>> region =
      SharedRegion::Fetch(offer, bytes, deadline);

  const std::lock_guard lock(mutex_);
  if (absl::IsFailedPrecondition(region.status())) out_of_reach_ = region.status();
  std::erase_if(regions_, [](const auto& each) { return each.expired(); });
  if (region.ok()) regions_.push_back(*region);
  return region;
}

absl::StatusOr<std::shared_ptr<SharedRegion>> Connections::TakeWindows(absl::Time deadline) {
  {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<SharedRegion> idle = std::move(idle_windows_);
    if (idle != nullptr && idle->Alive()) return idle;
  }
  return OpenRegion(kParallel * kWindowBytes, deadline);
}

void Connections::GiveBack(std::shared_ptr<SharedRegion> windows) {
  const std::lock_guard lock(mutex_);
  idle_windows_.swap(windows);
}

std::optional<v1::RegionSpan> Connections::SpanOf(std::span<const char> bytes) {
  const std::lock_guard lock(mutex_);
  for (const auto& each : regions_) {
    const std::shared_ptr<SharedRegion> region = each.lock();
    if (region != nullptr && region->Holds(bytes)) return region->SpanOf(bytes);
  }
  return std::nullopt;
}

}  // namespace gpulane::client
