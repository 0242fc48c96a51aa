#pragma once

#include <future>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "client/fleet/addresses.h"
#include "client/rpc/daemon.h"

namespace gpulane::client {

// The daemons that a client's addresses stand for now, and whose turn it is. Safe from any thread.
class Membership {
 public:
  // Looks the names up, and connects to nothing yet.
  static absl::StatusOr<std::unique_ptr<Membership>> For(std::string_view list,
                                                         const Credentials& credentials);

  // For messages.
  std::string Names() const;
  int size();

  // gRPC's round robin over those that are healthy. Null if there is only one daemon, or if they
  // cannot share a channel.
  std::shared_ptr<Daemon> Balancer();

  // The next in turn that is not ejected, if any is not. If `prefer_local`, one on this host comes
  // first.
  std::shared_ptr<Daemon> Next(bool prefer_local);

  // Those that are ejected come last.
  std::vector<std::shared_ptr<Daemon>> All();

  // The one that is not ejected and shares any of this memory, or null.
  std::shared_ptr<Daemon> Sharing(std::span<const std::span<const char>> memory);

  // Passes it over for a few seconds.
  void Eject(const Daemon& daemon);
  // Empty for one that the names no longer stand for.
  std::optional<bool> IsActive(const Daemon& daemon);

  // Looks the names up again in the background, unless that was done this recently. Whoever calls
  // after it has finished brings the result in.
  void Refresh(absl::Duration max_age);
  // The same in this thread, for an answer that has to cover every daemon.
  void RefreshNow(absl::Duration max_age);

 private:
  struct Member {
    Endpoint endpoint;
    // Null until it is first needed.
    std::shared_ptr<Daemon> daemon;
    absl::Time ejected_until = absl::InfinitePast();
  };
  // For each name.
  using Found = std::vector<std::vector<Endpoint>>;

  void Adopt(const Found& found) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  const std::shared_ptr<Daemon>& Open(Member& member);

  std::vector<std::string> names_;
  std::map<std::string, ChannelFactory> factories_;

  Mutex mutex_;
  std::vector<Member> members_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<Daemon> balancer_ ABSL_GUARDED_BY(mutex_);
  size_t turn_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Time looked_up_ ABSL_GUARDED_BY(mutex_) = absl::InfiniteFuture();
  std::future<Found> lookup_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane::client
