#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>

#include "client/client.h"

namespace gpulane::client {

// A daemon for this process alone, on a Unix socket. It leaves nothing behind: it ends with this
// object, or with the thread that started it, however that ends.
class PrivateDaemon {
 public:
  // Runs `program`, a gpulaned, and waits until it serves. An error has what the daemon said.
  static absl::StatusOr<std::unique_ptr<PrivateDaemon>> Start(const std::filesystem::path& program);

  PrivateDaemon(const PrivateDaemon&) = delete;
  PrivateDaemon& operator=(const PrivateDaemon&) = delete;
  ~PrivateDaemon();

  const Client& client() const { return *client_; }

 private:
  PrivateDaemon(pid_t process, int log) : process_(process), log_(log) {}

  const pid_t process_;
  // The reading end of its standard error.
  const int log_;
  std::unique_ptr<Client> client_;
};

}  // namespace gpulane::client
