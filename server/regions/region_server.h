#pragma once

#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "base/mutex.h"
#include "gpu/schedule/runtime.h"
#include "server/regions/local_socket.h"

namespace gpulane::server {

// Lends shared regions to callers on this host, and takes each back when its connection closes.
// OpenRegionResponse in proto/gpulane/v1/storage.proto has the protocol. Safe from any thread.
class RegionServer {
 public:
  struct Limits {
    // Of host memory. The Runtime has the limits on a device's.
    int64_t bytes = 4 * kGiB;
    int regions = 256;
  };

  struct Offer {
    std::string region;
    int64_t bytes;
    // Makes the region, and returns once that is closed and no job uses it.
    LocalSocket::Serve serve;
  };

  // `runtime` must outlive it.
  RegionServer(Runtime& runtime, Limits limits);

  int64_t bytes_in_use() const;
  int64_t count() const;

  // `visit` runs with this locked.
  void ForEach(
      absl::FunctionRef<void(const std::string& owner, bool on_device, int64_t bytes)> visit) const;

  // Makes nothing yet. With no `device`, it is for host memory.
  absl::StatusOr<Offer> Open(std::string_view owner, int64_t bytes,
                             std::optional<int> device = std::nullopt);

  // The memory of a span, which stays valid for as long as it is held.
  absl::StatusOr<ExternalMemory> Find(std::string_view owner, std::string_view region,
                                      int64_t offset, int64_t length) const;

 private:
  struct SharedMemory {
    std::string owner;
    ExternalMemory memory;
    int64_t bytes;
  };

  struct Request {
    std::string owner;
    int64_t bytes;
    std::optional<int> device;

    int64_t host_bytes() const { return device ? 0 : bytes; }
  };

  absl::Status Lend(const Request& request, const std::string& name,
                    const LocalSocket::Connection& connection);
  absl::Status CheckRoom(const Request& request) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Runtime& runtime_;

  mutable Mutex mutex_;
  absl::flat_hash_map<std::string, SharedMemory> regions_ ABSL_GUARDED_BY(mutex_);
  Quota bytes_ ABSL_GUARDED_BY(mutex_);
  Quota count_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane::server
