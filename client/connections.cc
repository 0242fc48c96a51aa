#include "client/connections.h"

#include <utility>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/channel_maker.h"

namespace gpulane::client {

absl::StatusOr<std::shared_ptr<Connections>> Connections::Open(std::string_view address,
                                                               const Credentials& credentials,
                                                               absl::Duration timeout) {
  ASSIGN_OR_RETURN(const ChannelMaker maker, ChannelMaker::For(address, credentials));
  auto opened = std::make_shared<Connections>();
  for (int i = 0; i < kParallel; ++i) {
    opened->stubs_.push_back(std::make_unique<Stub>(opened->channels_.emplace_back(maker.Make())));
  }
  const auto deadline = absl::ToChronoTime(absl::Now() + timeout);
  while (true) {
    const grpc_connectivity_state state = opened->channel()->GetState(/*try_to_connect=*/true);
    if (state == GRPC_CHANNEL_READY) return opened;
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE || state == GRPC_CHANNEL_SHUTDOWN)
      return maker.Diagnose(opened->channel());
    if (!opened->channel()->WaitForStateChange(state, deadline)) {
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
