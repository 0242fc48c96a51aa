#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <string_view>
#include <utility>

namespace gpulane {

// Owns a file descriptor, or with a negative number nothing.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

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
