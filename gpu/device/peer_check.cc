#include "gpu/device/peer_check.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <vector>

#include "base/status_macros.h"

namespace gpulane {
namespace {

constexpr int64_t kWords = 16 << 10;
constexpr int64_t kBytes = kWords * sizeof(uint32_t);

// A device with a pattern of its own in `offered`, and a place for those of the others.
struct Probe {
  static absl::StatusOr<Probe> On(Device& device) {
    Probe probe;
    ASSIGN_OR_RETURN(probe.host, device.AllocatePinned(kBytes));
    ASSIGN_OR_RETURN(probe.offered, device.Allocate(kBytes));
    ASSIGN_OR_RETURN(probe.received, device.Allocate(kBytes));
    ASSIGN_OR_RETURN(probe.lane, device.NewLane());
    std::iota(probe.words().begin(), probe.words().end(), FirstWordOf(device.info().index));
    absl::Status status;
    for (const Buffer* buffer : {&probe.offered, &probe.received})
      status.Update(probe.lane->CopyIn(buffer->get(), probe.host.get(), kBytes));
    status.Update(probe.lane->Drain());
    RETURN_IF_ERROR(status);
    return probe;
  }

  static uint32_t FirstWordOf(int index) { return (index + 1) * kWords; }

  std::span<uint32_t> words() const { return {static_cast<uint32_t*>(host.get()), kWords}; }

  absl::StatusOr<bool> Receives(int source, const Probe& from) const {
    absl::Status status = lane->CopyFrom(source, received.get(), from.offered.get(), kBytes);
    status.Update(lane->CopyOut(host.get(), received.get(), kBytes));
    status.Update(lane->Drain());
    RETURN_IF_ERROR(status);
    const uint32_t first = FirstWordOf(source);
    return std::ranges::equal(words(), std::views::iota(first, first + uint32_t{kWords}));
  }

  Buffer host;
  Buffer offered;
  Buffer received;
  std::unique_ptr<Lane> lane;
};

}  // namespace

absl::Status CheckPeerCopies(std::span<const std::unique_ptr<Device>> devices) {
  if (devices.size() < 2) return absl::OkStatus();
  std::vector<Probe> probes(devices.size());
  for (size_t i = 0; i < devices.size(); ++i) {
    ASSIGN_OR_RETURN(probes[i], Probe::On(*devices[i]));
  }
  for (int to = 0; to < std::ssize(devices); ++to) {
    for (int from = 0; from < std::ssize(devices); ++from) {
      if (from == to) continue;
      const std::string copy = absl::StrCat("a test copy from device ", from, " to device ", to);
      ASSIGN_OR_RETURN(const bool arrived, Within(copy, probes[to].Receives(from, probes[from])));
      if (arrived) continue;
      return absl::FailedPreconditionError(copy +
                                           " did not arrive whole; check the host's IOMMU and ACS "
                                           "settings, or give each GPU a daemon of its own");
    }
  }
  return absl::OkStatus();
}

}  // namespace gpulane
