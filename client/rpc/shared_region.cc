#include "client/rpc/shared_region.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

#include "absl/time/clock.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

bool Readable(int descriptor, absl::Time deadline) {
  pollfd wait{descriptor, POLLIN};
  do {
    const auto left = std::clamp(deadline - absl::Now(), absl::ZeroDuration(), absl::Seconds(1));
    if (poll(&wait, 1, static_cast<int>(absl::ToInt64Milliseconds(left))) > 0) return true;
  } while (absl::Now() < deadline);
  return false;
}

absl::StatusOr<Descriptor> ReceiveDescriptor(int connection, absl::Time deadline) {
  if (!Readable(connection, deadline)) return absl::DeadlineExceededError("no region came in time");
  std::array<char, 512> text;
  iovec payload{text.data(), text.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control = {};
  msghdr message{.msg_iov = &payload,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t length = recvmsg(connection, &message, MSG_CMSG_CLOEXEC);
  const cmsghdr* header = length > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the daemon gave no region: ",
                     std::string_view(text.data(), std::max<ssize_t>(length, 0))));
  }
  int number = -1;
  std::memcpy(&number, CMSG_DATA(header), sizeof number);
  return Descriptor(number);
}

}  // namespace

absl::StatusOr<std::shared_ptr<SharedRegion>> SharedRegion::Fetch(
    const v1::OpenRegionResponse& offer, int64_t bytes, absl::Time deadline) {
  Descriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const AbstractAddress address(offer.socket());
  const std::string& ticket = offer.ticket();
  // A daemon elsewhere must not be able to have us write to any socket of this host.
  if (!offer.socket().starts_with("gpulane-") ||
      connect(connection.get(), address.get(), address.size()) != 0 ||
      send(connection.get(), ticket.data(), ticket.size(), MSG_NOSIGNAL) != std::ssize(ticket)) {
    return absl::FailedPreconditionError(
        "no memory can be shared with the daemon: it is on another host, or in another container");
  }
  ASSIGN_OR_RETURN(const Descriptor file, ReceiveDescriptor(connection.get(), deadline));
  struct stat facts = {};
  if (fstat(file.get(), &facts) != 0 || facts.st_size != bytes)
    return absl::DataLossError("the region has another size");
  void* data =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file.get(), 0);
  if (data == MAP_FAILED) return absl::ErrnoToStatus(errno, "mapping the region");
  return std::make_shared<SharedRegion>(offer.region(), std::move(connection),
                                        std::span(static_cast<char*>(data), bytes));
}

SharedRegion::~SharedRegion() { munmap(memory_.data(), memory_.size()); }

bool SharedRegion::Alive() const { return !Readable(connection_.get(), absl::InfinitePast()); }

bool SharedRegion::Holds(std::span<const char> bytes) const {
  const std::less_equal<> before;
  return before(memory_.data(), bytes.data()) &&
         before(bytes.data() + bytes.size(), memory_.data() + memory_.size());
}

v1::RegionSpan SharedRegion::SpanOf(std::span<const char> bytes) const {
  v1::RegionSpan span;
  span.set_region(name_);
  span.set_offset(bytes.data() - memory_.data());
  span.set_length(std::ssize(bytes));
  return span;
}

}  // namespace gpulane::client
