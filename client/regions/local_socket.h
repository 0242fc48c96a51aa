// The daemon's Unix socket, on which a ticket gets a region or an exchange.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/descriptor.h"

namespace gpulane::client {

// A connection to it.
class LocalSocket {
 public:
  // What a forked child has of the connection. If it keeps it, the daemon sees the end only once
  // both processes have closed it.
  enum class InChild : uint8_t { kKept, kClosed };

  // Shows the ticket. FailedPrecondition if the daemon is on another host or in another container.
  static absl::StatusOr<LocalSocket> Connect(const std::string& name, const std::string& ticket,
                                             InChild in_child);

  LocalSocket(LocalSocket&&) = default;
  ~LocalSocket();

  int get() const { return socket_.get(); }

  // Whether the daemon writes or closes by the deadline.
  bool Readable(absl::Time deadline) const;

  // That of a region, or else the daemon's refusal.
  absl::StatusOr<Descriptor> ReceiveDescriptor(absl::Time deadline) const;

 private:
  explicit LocalSocket(Descriptor socket) : socket_(std::move(socket)) {}

  Descriptor socket_;
};

}  // namespace gpulane::client
