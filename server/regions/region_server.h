#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <string>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "base/descriptor.h"
#include "base/mutex.h"
#include "gpu/schedule/runtime.h"

namespace gpulane::server {

// Hands shared regions to callers on this host, over a Unix socket, and takes each back when its
// connection closes. OpenRegionResponse in proto/gpulane/v1/storage.proto has the protocol. Safe
// from any thread.
class RegionServer {
 public:
  struct Limits {
    // With 0, it opens no socket.
    int64_t bytes = 4 * kGiB;
    int regions = 256;
  };

  struct Offer {
    std::string region;
    std::string ticket;
  };

  // `runtime` must outlive it.
  static absl::StatusOr<std::unique_ptr<RegionServer>> Start(Runtime& runtime, Limits limits);

  // Waits for the jobs that still use a region.
  ~RegionServer();

  const std::string& socket() const { return socket_; }
  int64_t bytes_in_use() const;
  int64_t count() const;

  // Makes nothing until the ticket is shown.
  absl::StatusOr<Offer> Open(std::string_view owner, int64_t bytes);

  // The memory of a span, which stays valid for as long as it is held.
  absl::StatusOr<ExternalMemory> Find(std::string_view owner, std::string_view region,
                                      int64_t offset, int64_t length) const;

 private:
  struct Ticket {
    std::string owner;
    std::string region;
    int64_t bytes;
    Clock::time_point deadline;
  };
  struct SharedMemory {
    std::string owner;
    ExternalMemory memory;
    int64_t bytes;
  };
  struct Connection {
    std::atomic<bool> over = false;
    std::jthread thread;
  };

  RegionServer(Runtime& runtime, Limits limits);

  void Accept();
  absl::Status Serve(int connection);
  absl::StatusOr<Ticket> Redeem(const std::string& ticket);
  absl::Status CheckRoom(std::string_view owner, int64_t bytes) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Whether `descriptor` became readable, or closed, in time and before the server stopped.
  bool Await(int descriptor, int timeout_ms) const;

  Runtime& runtime_;
  const std::string socket_;
  const int64_t max_connections_;
  Descriptor listener_;
  // Readable once the server stops.
  Descriptor stopping_;

  mutable Mutex mutex_;
  absl::flat_hash_map<std::string, Ticket> tickets_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, SharedMemory> regions_ ABSL_GUARDED_BY(mutex_);
  Quota bytes_ ABSL_GUARDED_BY(mutex_);
  Quota count_ ABSL_GUARDED_BY(mutex_);

  // Only `acceptor_` touches these. A thread for each keeps a slow caller, and the making of a
  // large region, out of the others' way.
  std::list<Connection> connections_;
  std::jthread acceptor_;
};

}  // namespace gpulane::server
