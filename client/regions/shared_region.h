#pragma once

#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/regions/local_socket.h"
#include "gpulane/v1/storage.pb.h"

namespace gpulane::client {

// Memory that this process and the daemon both map, for as long as this lives.
class SharedRegion {
 public:
  // Shows the ticket. FailedPrecondition if the daemon is on another host or in another container.
  static absl::StatusOr<std::shared_ptr<SharedRegion>> Fetch(const v1::OpenRegionResponse& offer,
                                                             int64_t bytes, absl::Time deadline,
                                                             LocalSocket::InChild in_child);

  SharedRegion(std::string name, LocalSocket connection, std::span<char> memory)
      : name_(std::move(name)), connection_(std::move(connection)), memory_(memory) {}
  ~SharedRegion();

  std::span<char> memory() const { return memory_; }

  // False once the daemon has gone.
  bool Alive() const;

  bool Holds(std::span<const char> bytes) const;
  // For bytes that it holds.
  v1::RegionSpan SpanOf(std::span<const char> bytes) const;

 private:
  const std::string name_;
  const LocalSocket connection_;
  const std::span<char> memory_;
};

}  // namespace gpulane::client
