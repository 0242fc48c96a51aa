#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "client/regions/shared_region.h"
#include "client/rpc/channel_factory.h"
#include "client/rpc/exchanges.h"
#include "client/rpc/revision.h"
#include "client/rpc/wire.h"
#include "grpcpp/channel.h"

namespace gpulane::client {

// All that the copies of a Client have open to one daemon, or to a proxy or a pool of them. Safe
// from any thread.
class Daemon {
 public:
  // One connection moves about a gigabyte a second, and this many fill most hosts' memory.
  static constexpr int kParallel = 8;

  // A stretch of a region for each of those, through which ordinary arrays pass.
  static constexpr int64_t kStagingBytes = 8 << 20;

  explicit Daemon(ChannelFactory factory, bool on_this_host = false);

  const std::string& address() const { return factory_.address(); }
  bool balanced() const { return factory_.balanced(); }

  // Connects, and waits until that has worked or failed.
  grpc_connectivity_state Await(absl::Time deadline) const;
  // Why it failed.
  absl::Status Diagnose() const { return factory_.Diagnose(channel()); }

  // The answer to a health check.
  absl::StatusOr<bool> Serving(absl::Time deadline, const std::stop_token& stop = {}) const;

  // FailedPrecondition if calls on one connection are seen to reach several daemons. Unless
  // `afresh`, an earlier answer may stand.
  absl::Status CheckSingleDaemon(absl::Time deadline, bool afresh = false);

  absl::StatusOr<v1::ListDevicesResponse> ListDevices(absl::Time deadline);

  // Asks the daemon for its revision, unless that is known to be enough.
  absl::Status CheckRevision(const Requirement& needed, absl::Time deadline);
  // For when another daemon may have taken its place.
  void ForgetRevision() { revision_ = 1; }

  // All, or the one with this handle.
  absl::StatusOr<v1::ListArraysResponse> ListArrays(const std::string& handle,
                                                    absl::Time deadline) const;

  // Each is a connection of its own, made when it is first used.
  Stub& stub(int index = 0) const { return *stubs_[index]; }

  // A new region. After the daemon has once proved out of reach, this fails at once.
  absl::StatusOr<std::shared_ptr<SharedRegion>> OpenRegion(int64_t bytes, absl::Time deadline,
                                                           LocalSocket::InChild in_child);
  // One for a shared array. The arena gives way to it.
  absl::StatusOr<std::shared_ptr<SharedRegion>> OpenCallersRegion(int64_t bytes,
                                                                  absl::Time deadline);

  // A region of kParallel times kStagingBytes. Return it unless a copy may still be landing in it.
  absl::StatusOr<std::shared_ptr<SharedRegion>> TakeStagingRegion(absl::Time deadline);
  void ReturnStagingRegion(std::shared_ptr<SharedRegion> staging);

  // Where `bytes` lie, if in a region that the daemon still has.
  std::optional<v1::RegionSpan> SpanOf(std::span<const char> bytes);

  Exchanges& exchanges() { return exchanges_; }

  // For one call. The error is marked by NoExchange() if the daemon cannot be reached so.
  absl::StatusOr<std::unique_ptr<LocalConnection>> Connection(const WaitLimit& limit);

 private:
  const std::shared_ptr<grpc::Channel>& channel() const { return channels_[0]; }

  const ChannelFactory factory_;
  std::vector<std::shared_ptr<grpc::Channel>> channels_;
  std::vector<std::unique_ptr<Stub>> stubs_;

  Exchanges exchanges_;

  std::atomic<int> revision_ = 1;

  Mutex mutex_;
  bool single_daemon_ ABSL_GUARDED_BY(mutex_) = true;
  absl::Time ask_again_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  absl::Status sharing_error_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::weak_ptr<SharedRegion>> regions_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<SharedRegion> idle_staging_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane::client
