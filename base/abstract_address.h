#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <string_view>

namespace gpulane {

// How the names of the sockets that a daemon offers its clients begin.
inline constexpr std::string_view kSocketPrefix = "gpulane-";

// A Unix socket's address in Linux's abstract namespace, which leaves no file behind.
class AbstractAddress {
 public:
  explicit AbstractAddress(std::string_view name)
      : size_(offsetof(sockaddr_un, sun_path) + 1 +
              name.copy(address_.sun_path + 1, sizeof address_.sun_path - 1)) {}

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  socklen_t size() const { return size_; }

 private:
  sockaddr_un address_ = {.sun_family = AF_UNIX};
  socklen_t size_;
};

}  // namespace gpulane
