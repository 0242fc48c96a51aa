#pragma once

#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/fleet/addresses.h"
#include "client/rpc/daemon.h"

namespace gpulane::client {

// The daemons that a client's addresses stand for now, and whose turn it is. Safe from any thread.
class Roster {
 public:
  // Looks the names up, and connects to nothing yet.
  static absl::StatusOr<std::unique_ptr<Roster>> For(std::string_view list,
                                                     const Credentials& credentials);

  // For messages.
  std::string Names() const;
  int size();

  // gRPC's round robin over those that are healthy. Null if there is only one daemon, or if they
  // cannot share a channel.
  std::shared_ptr<Connections> Pool();

  // The next in turn that is not resting, if any is not. If `near`, one on this host comes first.
  std::shared_ptr<Connections> Next(bool near);

  // Those that are resting come last.
  std::vector<std::shared_ptr<Connections>> All();

  // The one that is not resting and shares any of this memory, or null.
  std::shared_ptr<Connections> Sharing(std::span<const std::span<const char>> memory);

  // Passes it over for a few seconds.
  void Rest(const Connections& daemon);
  // Empty for one that the names no longer stand for.
  std::optional<bool> IsAwake(const Connections& daemon);

  // Looks the names up again in the background, unless that was done this recently. Whoever calls
  // after it has finished brings the result in.
  void Refresh(absl::Duration max_age);
  // The same in this thread, for an answer that has to cover every daemon.
  void RefreshNow(absl::Duration max_age);

 private:
  struct Member {
    Endpoint endpoint;
    // Null until it is first needed.
    std::shared_ptr<Connections> connections;
    absl::Time rests_until = absl::InfinitePast();
  };
  // For each name.
  using Found = std::vector<std::vector<Endpoint>>;

  void Adopt(const Found& found);
  const std::shared_ptr<Connections>& Open(Member& member);

  std::vector<std::string> names_;
  std::map<std::string, ChannelMaker> makers_;

  std::mutex mutex_;
  std::vector<Member> members_;
  std::shared_ptr<Connections> pool_;
  size_t turn_ = 0;
  absl::Time looked_up_ = absl::InfiniteFuture();
  std::future<Found> lookup_;
};

}  // namespace gpulane::client
