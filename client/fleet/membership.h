#pragma once

#include <future>
#include <map>
#include <memory>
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
  // Looks the names up, and connects to nothing yet. `prefer` is as Client::Connect()'s.
  static absl::StatusOr<std::unique_ptr<Membership>> For(std::string_view list,
                                                         const Credentials& credentials,
                                                         std::string_view prefer);

  // For messages.
  std::string Names() const;
  int size();
  bool has_preference() const { return !prefer_.empty(); }

  // gRPC's round robin over those that are healthy. Null if there is only one daemon, if they
  // cannot share a channel, or if some are preferred.
  std::shared_ptr<Daemon> Balancer();

  // The next in turn that is not ejected, if any is not. If `nearby`, those that are preferred come
  // first, and then those on this host.
  std::shared_ptr<Daemon> Next(bool nearby);

  // Those that are ejected come last.
  std::vector<std::shared_ptr<Daemon>> All();

  // The one that is not ejected and shares any of this memory, or null.
  std::shared_ptr<Daemon> Sharing(std::span<const std::span<const char>> memory);

  // Passes it over for a few seconds.
  void Eject(Daemon& daemon);
  // Whether the names still stand for it.
  bool Has(const Daemon& daemon);

  // It has passed a health check. That holds until it is ejected.
  void MarkHealthy(const Daemon& daemon);
  bool IsHealthy(const Daemon& daemon);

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
    bool healthy = false;
  };
  // For each name.
  using Found = std::vector<std::vector<Endpoint>>;

  void Adopt(const Found& found) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Member* Find(const Daemon& daemon) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  const std::shared_ptr<Daemon>& Open(Member& member);

  std::vector<std::string> names_;
  std::string prefer_;
  std::map<std::string, ChannelFactory> factories_;

  Mutex mutex_;
  std::vector<Member> members_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<Daemon> balancer_ ABSL_GUARDED_BY(mutex_);
  size_t turn_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Time looked_up_ ABSL_GUARDED_BY(mutex_) = absl::InfiniteFuture();
  std::future<Found> lookup_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane::client
