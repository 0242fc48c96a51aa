#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "gpu/schedule/runtime.h"
#include "server/regions/local_socket.h"

namespace gpulane::server {

// Lends shared regions to callers on this host, and takes each back when its connection closes.
// OpenRegionResponse in proto/gpulane/v1/storage.proto has the protocol. Safe from any thread.
class RegionServer {
 public:
  struct Limits {
    int64_t bytes = 4 * kGiB;
    int regions = 256;
  };

  struct Offer {
    std::string region;
    // Makes the region, and returns once that is closed and no job uses it.
    LocalSocket::Serve serve;
  };

  // `runtime` must outlive it.
  RegionServer(Runtime& runtime, Limits limits);

  int64_t bytes_in_use() const;
  int64_t count() const;

  // Makes nothing yet.
  absl::StatusOr<Offer> Open(std::string_view owner, int64_t bytes);

  // The memory of a span, which stays valid for as long as it is held.
  absl::StatusOr<ExternalMemory> Find(std::string_view owner, std::string_view region,
                                      int64_t offset, int64_t length) const;

 private:
  struct SharedMemory {
    std::string owner;
    ExternalMemory memory;
    int64_t bytes;
  };

  absl::Status Lend(const LocalSocket::Connection& connection, const std::string& owner,
                    const std::string& name, int64_t bytes);
  absl::Status CheckRoom(std::string_view owner, int64_t bytes) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Runtime& runtime_;

  mutable Mutex mutex_;
  absl::flat_hash_map<std::string, SharedMemory> regions_ ABSL_GUARDED_BY(mutex_);
  Quota bytes_ ABSL_GUARDED_BY(mutex_);
  Quota count_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane::server
