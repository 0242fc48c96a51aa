#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "client/shared_region.h"
#include "client/wire.h"
#include "grpcpp/channel.h"

namespace gpulane::client {

// All that the copies of a Client have open to one daemon. Safe from any thread.
class Connections {
 public:
  // One connection moves about a gigabyte a second, and this many fill most hosts' memory.
  static constexpr int kParallel = 8;

  // A stretch of a region for each of those, through which ordinary arrays pass.
  static constexpr int64_t kWindowBytes = 8 << 20;

  static absl::StatusOr<std::shared_ptr<Connections>> Open(std::string_view address,
                                                           const Credentials& credentials,
                                                           absl::Duration timeout);

  const std::shared_ptr<grpc::Channel>& channel() const { return channels_[0]; }
  // Each is a connection of its own, made when it is first used.
  Stub& stub(int index = 0) const { return *stubs_[index]; }

  // A new region. After the daemon has once proved out of reach, this fails at once.
  absl::StatusOr<std::shared_ptr<SharedRegion>> OpenRegion(int64_t bytes, absl::Time deadline);

  // A region of kParallel windows. Give it back unless a copy may still be landing in it.
  absl::StatusOr<std::shared_ptr<SharedRegion>> TakeWindows(absl::Time deadline);
  void GiveBack(std::shared_ptr<SharedRegion> windows);

  // Where `bytes` lie, if in one of the regions.
  std::optional<v1::RegionSpan> SpanOf(std::span<const char> bytes);

 private:
  std::vector<std::shared_ptr<grpc::Channel>> channels_;
  std::vector<std::unique_ptr<Stub>> stubs_;

  std::mutex mutex_;
  absl::Status out_of_reach_;
  std::vector<std::weak_ptr<SharedRegion>> regions_;
  std::shared_ptr<SharedRegion> idle_windows_;
};

}  // namespace gpulane::client
