#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/fleet/membership.h"

namespace gpulane::client {

// What decides where a job can run.
struct Need {
  enum class Kind : uint8_t {
    // It is one RPC.
    kAny,
    // As kAny, and it gets no second try.
    kOnce,
    // Its RPCs must all reach one daemon.
    kOne,
    // As kOne, on this host if there is one.
    kNear,
    // The daemon where this client keeps its stored arrays, so that any of them can meet in a call.
    kHome,
  };

  Kind kind = Kind::kAny;
  // The stored arrays that it reads. These come before all else.
  std::vector<std::string> handles;
  // Memory that may lie in a daemon's region.
  std::vector<std::span<const char>> memory;
};

// What kind of daemon Route() will want for this.
Need NeedOf(const Request& request, const CallOptions& options);

// How long a job may take, and go on being tried.
struct Patience {
  absl::Time deadline;
  absl::Duration retry_for;
  std::stop_token stop;
};

// Gives each job a daemon, and another try when that is unavailable. Safe from any thread.
class Fleet {
 public:
  // As Client::Connect().
  static absl::StatusOr<std::shared_ptr<Fleet>> Open(std::string_view list,
                                                     const Credentials& credentials,
                                                     absl::Duration timeout);

  explicit Fleet(std::unique_ptr<Roster> roster) : roster_(std::move(roster)) {}

  using Job = absl::FunctionRef<absl::Status(const std::shared_ptr<Connections>&)>;
  absl::Status Run(const Need& need, const Patience& patience, Job job);

  // Where the first try of such a job goes.
  absl::StatusOr<std::shared_ptr<Connections>> Choose(const Need& need, absl::Time deadline) {
    return Choose(need, deadline, /*again=*/false);
  }

  // Asks each daemon in turn until `ask` says true. Unavailable only if none answers.
  absl::Status AskEach(
      absl::Time deadline,
      absl::FunctionRef<absl::StatusOr<bool>(const std::shared_ptr<Connections>&)> ask);

  // Saves the search for a stored array.
  void Remember(const std::string& handle, const std::shared_ptr<Connections>& daemon);
  void Forget(const std::string& handle);

 private:
  absl::StatusOr<std::shared_ptr<Connections>> Choose(const Need& need, absl::Time deadline,
                                                      bool again);
  std::shared_ptr<Connections> Home();
  void PassOver(const std::shared_ptr<Connections>& daemon);
  absl::StatusOr<std::shared_ptr<Connections>> Locate(const std::string& handle,
                                                      absl::Time deadline);

  const std::unique_ptr<Roster> roster_;

  std::mutex mutex_;
  std::shared_ptr<Connections> home_;
  std::map<std::string, std::shared_ptr<Connections>> places_;
};

}  // namespace gpulane::client
