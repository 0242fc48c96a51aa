#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/mutex.h"

namespace gpulane::server {

// The Unix socket on which a caller on this host shows a ticket, and gets the region or the
// exchange that an RPC has offered it. Safe from any thread.
class LocalSocket {
 public:
  struct Connection {
    // Whether the caller wrote or closed, in time and before the daemon stopped.
    bool AwaitCaller(int timeout_ms = -1) const;

    int socket;
    // Readable once the daemon stops.
    int stopping;
  };

  // Runs on a thread of its own, which keeps a slow caller out of the others' way. The caller is
  // sent the text of an error.
  using Serve = std::function<absl::Status(const Connection&)>;

  static absl::StatusOr<std::unique_ptr<LocalSocket>> Start();

  // Waits for every Serve.
  ~LocalSocket();

  // In the abstract namespace.
  const std::string& name() const { return name_; }

  // The ticket for which `serve` will run, if that is shown in time.
  absl::StatusOr<std::string> Offer(std::string_view owner, Serve serve);

 private:
  struct Ticket {
    std::string owner;
    Clock::time_point deadline;
    Serve serve;
  };
  struct Thread {
    std::atomic<bool> over = false;
    std::jthread thread;
  };

  LocalSocket();

  void Accept();
  void StartThread(const std::shared_ptr<Descriptor>& accepted);
  absl::StatusOr<Serve> Redeem(const Connection& connection);

  const std::string name_;
  Descriptor listener_;
  Descriptor stopping_;
  // Connections that have yet to show a ticket.
  std::atomic<int> unverified_ = 0;

  Mutex mutex_;
  absl::flat_hash_map<std::string, Ticket> tickets_ ABSL_GUARDED_BY(mutex_);

  // Only `acceptor_` touches these.
  std::list<Thread> threads_;
  std::jthread acceptor_;
};

}  // namespace gpulane::server
